// The served page: shows the list of runs, and the one run that the address names.
//
// One loop fetches whichever of the two is out of date, and then has the server hold a request until one is again.

import { ask, explain, pause, post, Refusal, runPath, withConnection } from "./connection.js";
import { allowDemoStop, offerDemos, showDemoChoices, stopDemo } from "./demo.js";
import { byId, setText, setup } from "./dom.js";
import { chosenId, clearList, drawList, linkTo, listQuery, waitingFirst, whenSelected } from "./list.js";
import { drawDeadlines, drawQuestions, whenAnswered } from "./questions.js";
import { announce, clearRun, drawRun, drawTimes, setStale } from "./run.js";
import { drawText } from "./text.js";
import { say, translated } from "./words.js";

const FRAME_MS = 100;
const CALM_MS = 1000;
const SLOW_MS = 1500;
const HIDDEN_MS = 20000;
const RELIST_MS = 30000; // a worker's death changes nothing in its store, so no request is woken by it
const AT_REST_SECONDS = 25;
const PROBLEM_MS = 4000;
const NO_RUNS = { runs: [], whole: true };
const problems = { list: null, run: null, request: null };
const list = { listing: NO_RUNS, isDue: true, isCurrent: false, fetchedAt: -Infinity };
let watched = { id: null };
let interruption = new AbortController();

const seconds = () => performance.now() / 1000;
const entryOf = (id) => list.listing.runs.find((run) => run.id === id);

/** What the list says of a run. When that changes, the id may have come to mean another run. */
const listedAs = (id) => JSON.stringify([list.listing.process, entryOf(id)]);

function report(topic, problem) {
  problems[topic] = problem;
  if (topic === "request") problems.requestedAt = performance.now();
  setText(byId("problem"), problems.list ?? problems.run ?? problems.request);
}

/** Cuts off whatever the loop is waiting for, so that nothing of it can arrive late. */
function wake() {
  interruption.abort();
  interruption = new AbortController();
}

function refreshAll() {
  list.isDue = watched.isDue = true;
  wake();
}

async function keepCurrent() {
  for (;;) {
    const { signal } = interruption;
    const run = watched;
    const isListDue = list.isDue && (run.id === null || !run.isBusy || performance.now() - list.fetchedAt > SLOW_MS);
    await Promise.all([isListDue && refreshList(signal), run.id !== null && run.isDue && refreshRun(run, signal)]);
    if (signal.aborted || run.isBehind) continue;
    if (!list.isCurrent || run.isStale) {
      await pause(document.hidden ? HIDDEN_MS : list.isRefused ? 4 * SLOW_MS : SLOW_MS, signal);
      list.isDue = run.isDue = true;
    } else if (run.isBusy) {
      await pause(document.hidden ? 2 * SLOW_MS : FRAME_MS, signal);
      list.isDue = run.isDue = true;
    } else if (!list.isDue && !(run.id !== null && run.isDue)) {
      await awaitChanges(run, signal);
    }
  }
}

/** What the server is to watch for. A store's run that is at rest need not be read on and on. */
function knownOf({ id, screen, update, cursor, row, shownAt }) {
  const { ended } = screen.view;
  const isAtRest = update.standing && seconds() - shownAt > (row.waiting ? SLOW_MS / 1000 : AT_REST_SECONDS);
  const standing = !ended || update.questions.length ? update.standing : null;
  return { run: id, edition: ended || isAtRest ? null : cursor.edition, standing };
}

async function awaitChanges(run, signal) {
  const known = run.screen && knownOf(run);
  const changes = (wait) => ask("page/changes", { query: { revision: list.listing.revision, ...known, wait }, signal });
  const askedAt = performance.now();
  try {
    let changed = await withConnection(() => changes(""));
    if (!changed) {
      await pause(document.hidden ? HIDDEN_MS : SLOW_MS, signal);
      changed = await changes(null);
    }
    list.wasWatched = true;
    const hasLiveRows = !list.listing.whole && list.listing.runs.some(({ status }) => status === "running");
    list.isDue ||= changed.list || (hasLiveRows && performance.now() - list.fetchedAt > RELIST_MS);
    run.isDue ||= changed.run || run.isUnknown;
    // A busy list changes all the time. And servers that share the load have their own editions of a run.
    await pause((changed.run && !run.wasNoChange ? FRAME_MS : CALM_MS) - (performance.now() - askedAt), signal);
  } catch {
    if (signal.aborted) return;
    list.isDue = run.isDue = true; // they will say what is wrong
    if (!list.wasWatched) await pause(SLOW_MS - (performance.now() - askedAt), signal); // it keeps failing
    list.wasWatched = false;
  }
}

async function refreshList(signal) {
  const before = listedAs(watched.id);
  try {
    const listing = await ask("page/runs", { query: listQuery(), signal });
    if (signal.aborted) return;
    Object.assign(list, { listing, isDue: false, isCurrent: true, isRefused: false, fetchedAt: performance.now() });
    report("list", null);
    if (listedAs(watched.id) !== before || !entryOf(watched.id)) watched.isDue = true;
  } catch (error) {
    if (signal.aborted) return;
    list.isCurrent = false;
    list.isRefused = error instanceof Refusal && error.status < 500;
    if (list.isRefused) {
      list.listing = NO_RUNS;
      clearList();
      forget(watched);
    }
    report("list", explain(error, "refused.lost"));
  }
  if (chosenId() === null) chooseFirst();
  drawListed();
}

async function refreshRun(run, signal) {
  Object.assign(run, { isDue: false, isBusy: false, isBehind: false });
  try {
    const update = await ask(runPath(run.id, "screen"), { query: run.cursor, signal });
    if (!signal.aborted) show(run, update);
  } catch (error) {
    if (!signal.aborted) showFailure(run, error);
  }
  if (signal.aborted) run.isDue = true;
}

function watch(id) {
  watched = { id, isDue: true };
  forget(watched);
  problems.request = null;
  report("run", null);
  drawListed();
  wake();
}

function forget(run) {
  Object.assign(run, { screen: null, cursor: {}, update: null });
  clearRun();
  drawQuestions(null);
  allowDemoStop(false);
}

function show(run, update) {
  const { id, edition, screen, text, next_run } = update;
  if (next_run && run.update?.questions.length) return goTo(next_run); // the question on screen has been answered
  if (id !== run.id) history.replaceState(history.state, "", linkTo(id)); // its stream has named it
  const content = screen && JSON.stringify([screen.view, text.mark, text.pieces.at(-1)?.source]);
  const isNews = Boolean(screen) && content !== run.content;
  Object.assign(run, { id, update, isStale: false, isUnknown: false });
  Object.assign(run, { screen: screen ?? run.screen, actions: update.actions ?? run.actions, content: content ?? run.content });
  Object.assign(run, { isBusy: isNews && !screen.view.ended, wasNoChange: !isNews, shownAt: seconds() });
  run.isBehind = run.isDue = text.more || run.isDue;
  run.cursor = { edition, count: text.count, mark: text.mark };
  report("run", null);
  drawText(text);
  drawWatched();
}

function drawWatched() {
  const { id, screen, update, actions, isStale } = watched;
  const { view } = screen;
  const stopping = !view.ended && Boolean(update.stopping || watched.isStopping);
  const questions = stopping ? [] : update.questions;
  const waiting = questions.some((question) => !question.is_answered);
  watched.row = { status: view.status, waiting };
  setStale(Boolean(isStale));
  const answered = questions.length > 0 || Boolean(update.next_run);
  const hides_details = screen.hides_details && !update.standing; // a store has only what its worker put there
  drawRun({ ...screen, title: update.title ?? screen.title, waiting, stopping, answered, hides_details }, update.now);
  drawQuestions(id, questions, actions.includes("answer"));
  allowDemoStop(!view.ended);
  byId("stop-run").hidden = view.ended || !actions.includes("stop");
  byId("stop-run").ariaDisabled = stopping; // `disabled` would drop the focus
  byId("stop-run").textContent = say(stopping ? "stopping" : "stop");
  byId("retry").hidden = !update.can_retry;
  byId("next-run").hidden = !update.next_run;
  byId("next-run").href = linkTo(update.next_run);
  tick();
  drawListed();
}

function showFailure(run, error) {
  if (error instanceof Refusal && error.status <= 500) {
    forget(run);
    Object.assign(run, { isStale: false, isUnknown: true });
    const mayCome = error.status === 404 && !setup.scenarios;
    report("run", mayCome ? `${explain(error)} ${say("may_come")}` : explain(error));
    if (mayCome && history.state?.isAutomatic) chooseFirst();
  } else {
    run.isStale = true;
    delete run.cursor.edition; // the server that comes back may allow other actions
    setStale(true);
    report("run", explain(error, "refused.lost"));
  }
}

/** Counts seconds between screens. Without a connection nothing is known, so they stand still. */
function tick() {
  const { screen, update, shownAt, isStale } = watched;
  if (problems.request && list.isCurrent && performance.now() - problems.requestedAt > PROBLEM_MS) report("request", null);
  if (!screen || isStale) return;
  const since = seconds() - shownAt;
  const quiet = Math.floor(update.quiet + since);
  const isStuck = quiet >= setup.hint_after && !screen.view.ended && !update.questions.length;
  const hint = update.notice ? translated(update.notice) : isStuck ? say("still_waiting", quiet) : null;
  if (hint && byId("hint").hidden) announce(hint);
  setText(byId("hint"), hint);
  drawTimes(update.now + since);
  drawDeadlines(update.time_of_day + since);
}

function goTo(id) {
  if (id !== chosenId()) history.pushState(null, "", linkTo(id));
  list.isDue = true;
  watch(id);
}

/** Asks the server for a new run, and watches it unless the user has moved on meanwhile. Says whether it does. */
async function begin(path) {
  const previous = watched.id;
  stopDemo(previous);
  watch(null);
  const turn = Object.assign(watched, { isBeginning: true });
  drawListed();
  try {
    const { id } = await post(path);
    if (watched !== turn) return stopDemo(id);
    goTo(id);
    return true;
  } catch (error) {
    if (watched !== turn) return;
    watch(previous);
    report("request", explain(error));
  }
}

async function stopRun() {
  const run = watched;
  if (byId("stop-run").ariaDisabled === "true") return;
  run.isStopping = true;
  drawWatched();
  try {
    await post(runPath(run.id, "stop"));
  } catch (error) {
    run.isStopping = false;
    if (watched === run && run.screen) drawWatched();
    if (watched === run) report("request", explain(error));
  }
  refreshAll();
}

function chooseFirst() {
  const [first] = waitingFirst(list.listing.runs);
  if (!first || first.id === watched.id || watched.isBeginning || setup.scenarios) return;
  history.replaceState({ isAutomatic: true }, "", linkTo(first.id));
  watch(first.id);
}

function drawListed() {
  const { listing, isCurrent } = list;
  const isBlank = watched.id === null && !watched.isBeginning;
  byId("runs").classList.toggle("stale", !isCurrent);
  if (setup.scenarios) return setText(byId("empty"), isBlank ? say("pick_scenario") : null);
  setText(byId("empty"), isBlank && isCurrent && !listing.runs.length ? say("no_runs") : null);
  // An open run's own screen is fresher than the list.
  const isFresher = (run) => run.id === watched.id && watched.screen && ["idle", "running"].includes(run.status);
  drawList({ ...listing, runs: listing.runs.map((run) => (isFresher(run) ? { ...run, ...watched.row } : run)) }, watched.id);
}

function resetDemo() {
  stopDemo(watched.id);
  history.pushState(null, "", location.pathname + location.search);
  watch(null);
}

byId("stop-run").addEventListener("click", stopRun);
byId("retry").addEventListener("click", () => {
  byId("main").focus(); // the button is about to go
  begin(runPath(watched.id, "retry"));
});
addEventListener("popstate", () => {
  if (setup.scenarios) showDemoChoices();
  if (chosenId() !== watched.id || watched.isBeginning) watch(chosenId());
  if (chosenId() === null) chooseFirst();
});
// Whoever comes back may have signed out meanwhile, in another tab or window.
addEventListener("focus", refreshAll);
document.addEventListener("visibilitychange", () => (document.hidden ? wake() : refreshAll()));
whenAnswered((id, nextRun) => (nextRun && id === watched.id ? goTo(nextRun) : refreshAll()));
whenSelected(() => {
  Object.assign(list, { isDue: true, fetchedAt: -Infinity });
  wake();
});
if (setup.scenarios) offerDemos({ start: begin, stop: () => stopDemo(watched.id), reset: resetDemo });
setInterval(tick, FRAME_MS);
watch(chosenId());
keepCurrent();
