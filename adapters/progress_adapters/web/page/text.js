// The answer. It comes in pieces that the server has parsed, and only the last ones ever change.

import { byId, element } from "./dom.js";
import { say } from "./words.js";

const PLAIN_LENGTH = 4000;
const pieces = [];
let drawn = []; // the nodes of each piece
let isAsSent = false;

/** A node is a string, or a tag, its properties and its children. */
function markdownNode(node) {
  if (typeof node === "string") return node;
  const [tag, properties, ...children] = node;
  return element(tag, tag === "table" ? { tabIndex: 0 } : properties, ...children.map(markdownNode));
}

/** Gives the nodes that it added. The first `joins` elements go into those that the last piece left open. */
function attach(holder, nodes, joins) {
  const [first, ...rest] = nodes;
  const isJoined = joins > 0 && holder.lastElementChild?.localName === first?.[0];
  const within = isJoined ? attach(holder.lastElementChild, first.slice(2), joins - 1) : [];
  const added = (isJoined ? rest : nodes).map((node) => (typeof node === "string" ? new Text(node) : markdownNode(node)));
  holder.append(...added);
  return [...within, ...added];
}

export function attachPiece(holder, { source, nodes, joins }) {
  return attach(holder, nodes ?? [["div", { className: "prose" }, source]], joins);
}

const shown = (piece) => attachPiece(byId("text"), isAsSent ? { source: piece.source } : piece);

/** Keeps the first `keep` pieces, and puts these after them. */
export function drawText({ keep, pieces: rest }) {
  let same = 0;
  while (keep && rest[same] && pieces[keep + same]?.source === rest[same].source) same++;
  pieces.splice(keep + same, Infinity, ...rest.slice(same));
  const old = drawn.splice(keep + same).flat();
  // An old block that has not changed stays, and so does a selection in it.
  const [first] = rest.slice(same);
  let stay = 0;
  if (first?.nodes && !first.joins && !isAsSent) {
    const isKept = (node) => old[stay]?.parentNode === byId("text") && old[stay].isEqualNode(markdownNode(node));
    while (stay < first.nodes.length && isKept(first.nodes[stay])) stay++;
  }
  for (const node of old.slice(stay)) node.remove();
  if (first) drawn.push([...old.slice(0, stay), ...shown(stay ? { nodes: first.nodes.slice(stay) } : first)]);
  drawn.push(...rest.slice(same + 1).map(shown));
  byId("answer").hidden = !pieces.length;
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
  byId("text").replaceChildren();
  drawn = pieces.map(shown);
}

byId("as-sent").addEventListener("click", () => showAsSent(!isAsSent));
byId("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(pieces.map((piece) => piece.source).join(""));
    byId("copy").textContent = say("copied");
    setTimeout(() => (byId("copy").textContent = say("copy")), 1500);
  } catch {
    // A page from another host over plain HTTP has no clipboard, so the user's own keys must copy.
    showAsSent(true);
    getSelection().selectAllChildren(byId("text"));
  }
});
