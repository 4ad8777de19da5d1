// The list of runs. The one on screen is named in the address, so that a reload or a link finds it again.
//
// A listing is either a page that a store has selected, or `whole`, and then it is searched and paged here.

import { byId, DOT, element, keyedList, setIcon, setText } from "./dom.js";
import { causeOf, drawTitle, iconOf, stateOf } from "./run.js";
import { language, say, timeOfDay, timeTaken, usageWords } from "./words.js";

const PAGE = 50;
const SEARCH_FROM = 8;
const STATES = ["waiting", "idle", "running", "succeeded", "failed", "incomplete", "cancelled", "needs_input", "answered"];
const selection = { search: "", state: null, pages: [] }; // `pages` has the id after which each later one starts
let shownListing = { runs: [], whole: true };
let currentId = null;
let revealedId = null;
let nextPage = null;
let onSelected = () => {};

export const linkTo = (id) => `#${new URLSearchParams({ run: id })}`;

export const chosenId = () => new URLSearchParams(location.hash.slice(1)).get("run");

export function whenSelected(listener) {
  onSelected = listener;
}

export const listQuery = () => ({ search: selection.search || null, state: selection.state, before: selection.pages.at(-1) });

const isSelecting = () => Boolean(selection.search || selection.state || selection.pages.length);

const isSelected = (run) => !selection.state || selection.state === stateOf(run);

export const waitingFirst = (runs) => [...runs.filter((run) => run.waiting), ...runs.filter((run) => !run.waiting)];

function select(changes) {
  Object.assign(selection, { pages: [] }, changes);
  byId("run-list").scrollTop = 0;
  drawList(shownListing, currentId);
  if (!shownListing.whole) onSelected();
}

function runLink({ id }) {
  const notes = ["time", "aside", "aside cause"].map((className) => element("span", { className }));
  const name = element("bdi", { className: "run-name" });
  return element("li", {}, element("a", { href: linkTo(id) }, element("span", {}), name, ...notes));
}

function drawLink({ firstChild: link }, run) {
  const [icon, name, time, facts, cause] = link.children;
  const state = stateOf(run);
  const warned = run.warnings ? element("span", { className: "warned" }, say("warning_count", run.warnings)) : "";
  const words = [say(`status.${state}`), run.cost, run.source, timeOfDay(run.started_at)].filter(Boolean).join(DOT);
  Object.assign(link.dataset, { status: run.status, state });
  link.ariaCurrent = run.id === currentId ? "true" : null;
  link.title = run.title;
  setIcon(icon, iconOf(state));
  setText(name, run.title);
  setText(time, timeTaken(run, null));
  facts.replaceChildren(warned, words);
  setText(cause, causeOf(run, state));
}

const drawLinks = keyedList(byId("run-list"), (run) => run.id, runLink, drawLink);

const drawChips = keyedList(
  byId("statuses"),
  ({ state }) => state,
  ({ state }) => element("button", { type: "button", onclick: () => select({ state: selection.state === state ? null : state }) }),
  (button, { state, count }) => {
    const word = say(`status.${state}`);
    Object.assign(button.dataset, { status: state, state });
    button.ariaPressed = state === selection.state;
    setText(button, count == null ? word : say("chip", count, word.toLocaleLowerCase(language)));
  },
);

function matches(run) {
  const text = [run.id, run.title, say(`status.${stateOf(run)}`), run.source, run.cause, causeOf(run), run.code].join(" ").toLowerCase();
  const words = selection.search.toLowerCase().split(/\s+/);
  return isSelected(run) && words.every((word) => text.includes(word));
}

/** A page of a whole listing. A link to a run turns to the page that has it. */
function pageOf(runs) {
  const matching = waitingFirst(runs.filter(matches));
  const place = revealedId === currentId ? -1 : matching.findIndex((run) => run.id === currentId);
  if (place >= 0) selection.pages = Array.from({ length: Math.floor(place / PAGE) }, (_, n) => matching[(n + 1) * PAGE - 1].id);
  const start = selection.pages.length * PAGE;
  return { runs: matching.slice(start, start + PAGE), next: matching[start + PAGE] && matching[start + PAGE - 1].id, count: matching.length };
}

function totalWords({ cost, priced, ...usage }) {
  return [...usageWords(usage), cost && (priced ? say("partial_cost", cost, priced) : cost)].filter(Boolean).join(DOT);
}

export function drawList(listing, current) {
  [shownListing, currentId] = [listing, current];
  const { whole, totals } = listing;
  const { runs, next, count } = whole ? pageOf(listing.runs) : { ...listing, runs: listing.runs.filter(isSelected) };
  const isNarrowed = Boolean(selection.search || selection.state);
  const isCounted = whole || !(next || isSelecting());
  const all = isCounted ? say("run_count", listing.runs.length) : say("runs");
  const tally = (state) => ({ state, count: listing.runs.filter((run) => stateOf(run) === state).length });
  const chips = isCounted ? STATES.map(tally).filter(({ state, count }) => count || state === selection.state) : STATES.map((state) => ({ state }));

  nextPage = next;
  byId("runs").hidden = !isSelecting() && !next && listing.runs.every((run) => run.id === current);
  byId("filter").hidden = whole && listing.runs.length < SEARCH_FROM && !selection.search;
  setText(byId("runs-heading"), whole && isNarrowed ? say("matching", count, all) : all);
  setText(byId("totals"), isCounted && totals ? totalWords(totals) : null);
  drawChips(chips);
  drawLinks(runs);
  setText(byId("more-runs"), runs.length || next ? null : say("no_match"));
  byId("pages").hidden = !next && !selection.pages.length;
  byId("previous").ariaDisabled = !selection.pages.length; // `disabled` would drop the focus
  byId("next").ariaDisabled = !next;
  revealCurrent();
  drawTitle();
}

/** For a viewer who may see the runs no longer. */
export function clearList() {
  byId("filter").value = "";
  Object.assign(selection, { search: "", state: null, pages: [] });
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

byId("filter").addEventListener("input", () => select({ search: byId("filter").value.trim() }));
byId("previous").addEventListener("click", () => select({ pages: selection.pages.slice(0, -1) }));
byId("next").addEventListener("click", () => {
  if (nextPage && nextPage !== selection.pages.at(-1)) select({ pages: [...selection.pages, nextPage] });
});
