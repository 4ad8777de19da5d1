// The list of runs. The chosen one is named in the address, so that a reload or a link finds it again.

import { byId, element, keyedList, setIcon, setText, setup } from "./dom.js";

const MOST_LISTED = 200;
const FILTER_FROM = 12;
let allRuns = [];
let currentId = null;

export const linkTo = (id) => `#${new URLSearchParams({ run: id })}`;

export const chosenId = () => new URLSearchParams(location.hash.slice(1)).get("run");

const drawLinks = keyedList(
  byId("run-list"),
  (run) => run.id,
  ({ id }) => {
    const parts = [element("span", {}), element("bdi", {}, id), element("span", { className: "aside" })];
    return element("li", {}, element("a", { href: linkTo(id) }, ...parts));
  },
  ({ firstChild: link }, { id, status }) => {
    link.dataset.status = status ?? "idle";
    link.ariaCurrent = id === currentId ? "true" : null;
    setIcon(link.firstChild, link.dataset.status);
    setText(link.lastChild, setup.words[status]);
  },
);

export function drawList(runs, current) {
  [allRuns, currentId] = [runs, current];
  const wanted = byId("filter").value.toLowerCase();
  const matching = runs.filter((run) => run.id.toLowerCase().includes(wanted));
  const more = matching.length - MOST_LISTED;
  byId("runs").hidden = runs.every((run) => run.id === current);
  byId("filter").hidden = runs.length < FILTER_FROM && !wanted;
  setText(byId("runs-heading"), runs.length === 1 ? "1 run" : `${runs.length.toLocaleString("en")} runs`);
  setText(byId("more-runs"), more > 0 ? `And ${more.toLocaleString("en")} more. Filter to find them.` : null);
  drawLinks(matching.slice(0, MOST_LISTED));
}

byId("filter").addEventListener("input", () => drawList(allRuns, currentId));
