// A validated result, which the server has laid out in parts.

import { element } from "./dom.js";
import { attachPiece } from "./text.js";
import { say } from "./words.js";

export function resultNodes({ parts, json }) {
  const nodes = parts.map(resultPart);
  if (json) {
    const summary = element("summary", {}, say("as_json"));
    nodes.push(element("details", { open: !parts.length }, summary, element("pre", {}, json)));
  }
  return nodes;
}

function resultPart(part) {
  const name = part.name == null ? [] : [element("h4", { dir: "auto" }, part.name)];
  if (part.pieces) {
    const holder = element("div", { className: "markdown" });
    for (const piece of part.pieces) attachPiece(holder, piece);
    return holder;
  }
  if (part.columns) {
    const more = part.more ? [element("p", { className: "aside" }, say("more_in_json", part.more))] : [];
    return element("div", { className: "part" }, ...name, recordTable(part), ...more);
  }
  if (part.code) return element("div", { className: "part" }, ...name, element("pre", {}, part.code));
  const text = element("p", { className: "prose" }, part.text);
  return element("div", { className: name.length ? "part pair" : "part" }, ...name, text);
}

function recordTable({ columns, numeric, rows, short }) {
  const className = (index) => (numeric[index] ? "number" : "");
  const heading = (name, index) => element("th", { scope: "col", className: className(index) }, name);
  const cell = (text, index) => {
    const node = element("td", { className: className(index) }, element("bdi", {}, text));
    node.dataset.column = columns[index];
    return node;
  };
  return element(
    "table",
    { className: short ? "records short" : "records" },
    element("thead", {}, element("tr", {}, ...columns.map(heading))),
    element("tbody", {}, ...rows.map((row) => element("tr", {}, ...row.map(cell)))),
  );
}
