// The answer. It comes in pieces that the server has parsed, and only the last ones ever change.

import { byId, element } from "./dom.js";

const PLAIN_LENGTH = 4000;
let pieces = [];
let isAsSent = false;

/** A node is a string, or a tag, its properties and its children. */
function markdownNode(node) {
  if (typeof node === "string") return node;
  const [tag, properties, ...children] = node;
  const built = element(tag, properties, ...children.map(markdownNode));
  return tag === "table" ? element("div", { className: "scrolls", tabIndex: 0 }, built) : built;
}

export function pieceNode({ source, nodes }) {
  if (!nodes) return element("div", { className: "prose" }, source);
  return element("div", { className: "markdown" }, ...nodes.map(markdownNode));
}

const shownPiece = (piece) => pieceNode(isAsSent ? { source: piece.source } : piece);

/** Keeps the first `keep` pieces, and puts these after them. */
export function drawText({ keep, pieces: rest }) {
  const holder = byId("text");
  rest.forEach((piece, offset) => {
    const [before, node] = [pieces[keep + offset], holder.children[keep + offset]];
    if (!node) holder.append(shownPiece(piece));
    else if (!keep || before.source !== piece.source) redraw(node, shownPiece(piece));
  });
  pieces.splice(keep, Infinity, ...rest);
  while (holder.children.length > pieces.length) holder.lastChild.remove();
  byId("answer").hidden = !pieces.length;
}

/** Blocks that are as they were stay, and so does a selection in them. */
function redraw(node, fresh) {
  node.className = fresh.className;
  const [old, blocks] = [[...node.childNodes], [...fresh.childNodes]];
  let same = 0;
  while (old[same]?.isEqualNode(blocks[same] ?? null)) same++;
  for (const block of old.slice(same)) block.remove();
  node.append(...blocks.slice(same));
}

/** Text that no server has parsed, in pieces of whole lines. */
export function drawPlainText(text) {
  const rest = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = text.indexOf("\n", start + PLAIN_LENGTH) + 1 || text.length;
    rest.push({ source: text.slice(start, end) });
  }
  let keep = 0;
  while (keep < rest.length && pieces[keep]?.source === rest[keep].source && !pieces[keep].nodes) keep++;
  drawText({ keep, pieces: rest.slice(keep) });
}

function showAsSent(wanted) {
  isAsSent = wanted;
  byId("as-sent").ariaPressed = wanted;
  byId("text").replaceChildren(...pieces.map(shownPiece));
}

byId("as-sent").addEventListener("click", () => showAsSent(!isAsSent));
byId("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(pieces.map((piece) => piece.source).join(""));
    byId("copy").textContent = "Copied";
    setTimeout(() => (byId("copy").textContent = "Copy"), 1500);
  } catch {
    // A page from another host over plain HTTP has no clipboard, so the user's own keys must copy.
    showAsSent(true);
    getSelection().selectAllChildren(byId("text"));
  }
});
