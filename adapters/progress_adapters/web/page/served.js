// The served page: polls the list of runs, and the one run that the address names.

import { ask, explain, pause, post, Refusal, runPath } from "./connection.js";
import { drawControls } from "./control.js";
import { allowDemoStop, offerDemos, stopDemo } from "./demo.js";
import { byId, setText, setup } from "./dom.js";
import { chosenId, drawList, linkTo } from "./list.js";
import { announce, clearRun, drawRun, drawTimes, setStale } from "./run.js";
import { drawText } from "./text.js";

const LOST = "The connection to the server was lost. Reconnecting\u2026";
const FRAME_MS = 100;
const SLOW_MS = 1500;
const problems = { run: null, request: null, list: null };
let listing = { runs: [] };
let isListCurrent = false;
let watched = { id: null, controller: new AbortController() };

const seconds = () => performance.now() / 1000;
const entryOf = (id) => listing.runs.find((run) => run.id === id);

function report(topic, problem) {
  problems[topic] = problem;
  setText(byId("problem"), problems.list ?? problems.run ?? problems.request);
}

/** Clears the page and cuts the old run off, so that nothing of it can arrive late. */
function watch(id) {
  watched.controller.abort();
  watched = { id, controller: new AbortController() };
  forget(watched);
  problems.request = null;
  report("run", null);
  if (id !== null) follow(watched);
  drawListed();
}

function forget(run) {
  Object.assign(run, { screen: null, cursor: {}, checkedAgainst: null });
  clearRun();
  drawControls(null);
  allowDemoStop(false);
}

async function follow(run) {
  while (watched === run) {
    const isBusy = !isConfirmed(run) && (await refresh(run));
    if (!run.isBehind) await pause(!isBusy || document.hidden ? SLOW_MS : FRAME_MS);
  }
}

/** What the list says of a run. When that changes, the id may have come to mean another run. */
const listedAs = (id) => JSON.stringify([listing.process, entryOf(id)]);

/** An ended run need not be asked for again while the list agrees with it. */
function isConfirmed({ id, screen, isBehind, checkedAgainst }) {
  const agrees = (entryOf(id) ?? screen?.view)?.status === screen?.view.status;
  return screen?.view.ended && !isBehind && isListCurrent && agrees && checkedAgainst === listedAs(id);
}

/** Says whether more is likely to come soon. */
async function refresh(run) {
  const listed = listedAs(run.id);
  const query = new URLSearchParams(run.cursor);
  if (!document.hidden && !run.isBehind) query.set("wait", ""); // a hidden tab leaves its connection to others
  run.isBehind = false;
  try {
    const update = await ask(`page/${runPath(run.id, "screen")}?${query}`, { signal: run.controller.signal });
    if (watched !== run) return false;
    run.checkedAgainst = listed;
    show(run, update);
    return !run.screen.view.ended;
  } catch (error) {
    if (watched === run) showFailure(run, error);
    return false;
  }
}

function show(run, { id, edition, screen, text, clock, can_retry, actions }) {
  if (id !== run.id) history.replaceState(history.state, "", linkTo(id)); // its stream has named it
  Object.assign(run, { id, screen: screen ?? run.screen, actions: actions ?? run.actions, isStale: false });
  run.cursor = { edition, count: text.count, mark: text.mark };
  run.isBehind = text.more;
  run.clockOffset = clock - seconds();
  report("run", null);
  setStale(false);
  if (screen) drawRun(screen, clock + screen.clock_shift);
  drawText(text);
  drawControls(id, run.screen.view, run.actions);
  allowDemoStop(!run.screen.view.ended);
  const isKeptIncomplete = !listing.process && entryOf(id)?.status === "incomplete"; // a store's own verdict
  byId("retry").hidden = !can_retry || isKeptIncomplete;
  tick();
  if (screen) drawListed();
}

function showFailure(run, error) {
  if (error instanceof Refusal && error.status < 500) {
    forget(run);
    const mayCome = error.status === 404 && !setup.scenarios;
    report("run", mayCome ? `${error.message} It will be shown here if it starts.` : error.message);
    if (mayCome && history.state?.isAutomatic) chooseFirst();
  } else {
    run.isStale = true;
    run.checkedAgainst = null;
    delete run.cursor.edition; // the server that comes back may allow other actions
    setStale(true);
    report("run", error instanceof Refusal ? error.message : LOST);
  }
}

/** Counts seconds between screens. Without a connection nothing is known, so they stand still. */
function tick() {
  const { screen, clockOffset, isStale } = watched;
  if (!screen || isStale) return;
  const now = seconds() + clockOffset;
  const quiet = Math.floor(now - screen.progressed_at);
  const isStuck = quiet >= screen.hint_after && !screen.view.ended && !byId("questions").firstChild;
  const hint = screen.notice ?? (isStuck ? `Still waiting for ${quiet} s` : null);
  if (hint && byId("hint").hidden) announce(hint);
  setText(byId("hint"), hint);
  drawTimes(now + screen.clock_shift);
}

/** Asks the server for a new run, and watches it unless the user has moved on meanwhile. */
async function begin(path) {
  const previous = watched.id;
  stopDemo(previous);
  watch(null);
  const turn = Object.assign(watched, { isBeginning: true });
  drawListed();
  try {
    const { id } = await post(path);
    if (watched !== turn) return stopDemo(id);
    if (id !== chosenId()) history.pushState(null, "", linkTo(id));
    watch(id);
  } catch (error) {
    if (watched !== turn) return;
    watch(previous);
    report("request", explain(error));
  }
}

async function keepListing() {
  for (; ; await pause(document.hidden ? 2 * SLOW_MS : SLOW_MS)) {
    try {
      listing = await ask("page/runs");
      isListCurrent = true;
      report("list", null);
    } catch (error) {
      isListCurrent = false;
      report("list", error instanceof Refusal ? error.message : LOST);
    }
    setText(byId("losses"), listing.problems?.join(" "));
    if (chosenId() === null) chooseFirst();
    drawListed();
  }
}

function chooseFirst() {
  const first = listing.runs[0];
  if (!first || first.id === watched.id || watched.isBeginning || setup.scenarios) return;
  history.replaceState({ isAutomatic: true }, "", linkTo(first.id));
  watch(first.id);
}

function drawListed() {
  const isBlank = watched.id === null && !watched.isBeginning;
  byId("runs").classList.toggle("stale", !isListCurrent);
  if (setup.scenarios) return setText(byId("empty"), isBlank ? "Pick a scenario, and press Start." : null);
  setText(byId("empty"), isBlank && isListCurrent && !listing.runs.length ? "No run has appeared yet." : null);
  // An open run's own screen is fresher than the list.
  const isFresher = (run) => run.id === watched.id && watched.screen && ["idle", "running"].includes(run.status);
  const runs = listing.runs.map((run) => (isFresher(run) ? { ...run, status: watched.screen.view.status } : run));
  drawList({ ...listing, runs }, watched.id);
}

function resetDemo() {
  stopDemo(watched.id);
  history.pushState(null, "", location.pathname + location.search);
  watch(null);
}

byId("retry").addEventListener("click", () => {
  byId("main").focus(); // the button is about to go
  begin(`page/${runPath(watched.id, "retry")}`);
});
addEventListener("popstate", () => {
  if (chosenId() !== watched.id || watched.isBeginning) watch(chosenId());
  if (chosenId() === null) chooseFirst();
});
if (setup.scenarios) offerDemos({ start: begin, stop: () => stopDemo(watched.id), reset: resetDemo });
setInterval(tick, FRAME_MS);
watch(chosenId());
keepListing();
