// The list of runs. The one on screen is named in the address, so that a reload or a link finds it again.

import { byId, DOT, element, keyedList, setIcon, setText, setup } from "./dom.js";
import { timeOfDay, timeTaken } from "./time.js";

const MOST_LISTED = 200;
const FILTER_FROM = 8;
let shownListing = { runs: [] };
let currentId = null;
let revealedId = null;
let onlyStatus = null;

export const linkTo = (id) => `#${new URLSearchParams({ run: id })}`;

export const chosenId = () => new URLSearchParams(location.hash.slice(1)).get("run");

const counted = (count) => count.toLocaleString("en");

const splitPath = (path) => path.match(/^(.*[/\\](?=.))?(.*)$/s).slice(1);

/** Where a path does not fit, its folder gives way to its last part. */
function nameNodes(path) {
  const [folder = "", name] = splitPath(path);
  return [element("span", { className: "folder" }, folder), element("span", {}, name)];
}

function runLink({ id }) {
  const name = element("bdi", { className: "run-name", title: id }, ...nameNodes(id));
  const notes = ["time", "aside", "aside"].map((className) => element("span", { className }));
  return element("li", {}, element("a", { href: linkTo(id) }, element("span", {}), name, ...notes));
}

function drawLink({ firstChild: link }, run) {
  const [icon, , time, facts, cause] = link.children;
  const source = run.source && splitPath(run.source)[1];
  link.dataset.status = run.status;
  link.ariaCurrent = run.id === currentId ? "true" : null;
  link.title = run.source ?? "";
  setIcon(icon, run.status);
  setText(time, timeTaken(run, run.status === "running" && timeOfDay(run.started_at) ? shownListing.now : null));
  setText(facts, [setup.words[run.status], run.cost, source, timeOfDay(run.started_at)].filter(Boolean).join(DOT));
  setText(cause, run.cause);
}

const drawLinks = keyedList(byId("run-list"), (run) => run.id, runLink, drawLink);

const drawStatuses = keyedList(
  byId("statuses"),
  ({ status }) => status,
  ({ status }) => element("button", { type: "button", onclick: () => toggleStatus(status) }),
  (button, { status, count }) => {
    button.dataset.status = status;
    button.ariaPressed = status === onlyStatus;
    setText(button, `${counted(count)} ${setup.words[status].toLowerCase()}`);
  },
);

function toggleStatus(status) {
  onlyStatus = onlyStatus === status ? null : status;
  drawList(shownListing, currentId);
}

function matches(run, words) {
  const text = [run.id, setup.words[run.status], run.source, run.cause].join(" ").toLowerCase();
  return run.status === (onlyStatus ?? run.status) && words.every((word) => text.includes(word));
}

export function drawList(listing, current) {
  [shownListing, currentId] = [listing, current];
  const { runs, totals } = listing;
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const matching = runs.filter((run) => matches(run, words));
  const shown = matching.filter((run, index) => index < MOST_LISTED || run.id === current);
  const more = matching.length - shown.length;
  const all = runs.length === 1 ? "1 run" : `${counted(runs.length)} runs`;
  const tally = (status) => ({ status, count: runs.filter((run) => run.status === status).length });

  byId("runs").hidden = runs.every((run) => run.id === current);
  byId("filter").hidden = runs.length < FILTER_FROM && !words.length;
  setText(byId("runs-heading"), words.length || onlyStatus ? `${counted(matching.length)} of ${all}` : all);
  setText(byId("totals"), totals);
  drawStatuses(Object.keys(setup.words).map(tally).filter(({ status, count }) => count || status === onlyStatus));
  drawLinks(shown);
  const folders = new Set(shown.map((run) => splitPath(run.id)[0]).filter(Boolean));
  byId("run-list").classList.toggle("one-folder", folders.size === 1);
  const note = more ? `And ${counted(more)} more. Filter to find them.` : null;
  setText(byId("more-runs"), matching.length ? note : "No run matches.");
  revealCurrent();
}

/** Scrolls the list alone, and once for each run, so that the user can scroll away. */
function revealCurrent() {
  const list = byId("run-list");
  const link = list.querySelector("[aria-current]");
  if (!link || revealedId === currentId || byId("runs").hidden) return;
  revealedId = currentId;
  const top = link.offsetTop - list.scrollTop;
  if (top < 0 || top + link.offsetHeight > list.clientHeight) {
    list.scrollTop = link.offsetTop - (list.clientHeight - link.offsetHeight) / 2;
  }
}

byId("filter").addEventListener("input", () => drawList(shownListing, currentId));
