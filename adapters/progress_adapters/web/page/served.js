// The served page: follows one run live, chosen from the sources' runs or started as a demo.

import { ask, pause, reconnecting, Refusal } from "./connection.js";
import { byId, setText, setup } from "./dom.js";
import { chosenId, drawList, linkTo } from "./list.js";
import { announce, clearRun, drawRun, drawTimes } from "./run.js";

const LOST = "The connection to the server was lost. Reconnecting\u2026";
const LIST_MS = 1500;
const problems = { run: null, request: null, list: null };
let listed = [];
let watched = { id: null, controller: new AbortController() };

const pathOf = (id, action) => `page/runs/${encodeURIComponent(id)}/${action}`;
const seconds = () => performance.now() / 1000;
const explain = (error) => (error instanceof Refusal ? error.message : "The server could not be reached.");

function report(topic, problem) {
  problems[topic] = problem;
  setText(byId("problem"), problems.run ?? problems.request ?? problems.list);
}

/** Clears the page and cuts the old run off, so that nothing of it can arrive late. */
function watch(id) {
  watched.controller.abort();
  watched = { id, controller: new AbortController() };
  clearRun();
  byId("run").classList.remove("stale");
  problems.request = null;
  report("run", null);
  allowStop(false);
  byId("empty").hidden = id !== null;
  if (id !== null) follow(watched);
}

async function follow(run) {
  try {
    for await (const message of reconnecting(pathOf(run.id, "screens"), run.controller.signal)) {
      report("run", message ? null : LOST);
      byId("run").classList.toggle("stale", !message);
      run.screen = message?.view ? message : null;
      if (message && !run.screen) run.clockOffset = message.clock - seconds();
      if (!run.screen) continue;
      drawRun(run.screen, seconds() + run.clockOffset + run.screen.clock_shift);
      tick();
      allowStop(!run.screen.view.ended);
      drawListed();
      if (run.screen.view.ended) return;
    }
  } catch (error) {
    report("run", error.message);
    allowStop(false);
  }
}

/** Counts seconds between screens. Without a connection nothing is known, so they stand still. */
function tick() {
  const { screen, clockOffset } = watched;
  if (!screen) return;
  const now = seconds() + clockOffset;
  const quiet = Math.floor(now - screen.progressed_at);
  const waiting = quiet >= screen.hint_after && !screen.view.ended ? `Still waiting for ${quiet} s` : null;
  const hint = screen.notice ?? waiting;
  if (hint && byId("hint").hidden) announce(hint);
  setText(byId("hint"), hint);
  drawTimes(now + screen.clock_shift);
}

/** Asks the server for a new run, and watches it unless the user has moved on meanwhile. */
async function begin(path) {
  const previous = watched.id;
  stopDemo(previous);
  watch(null);
  byId("empty").hidden = true;
  const turn = Object.assign(watched, { beginning: true });
  try {
    const { id } = await (await ask(path, { method: "POST" })).json();
    if (watched !== turn) return stopDemo(id);
    history.replaceState(null, "", linkTo(id));
    watch(id);
  } catch (error) {
    if (watched !== turn) return;
    watch(setup.scenarios ? null : previous);
    report("request", explain(error));
  }
}

/** A demo that nobody can stop any more ends by itself, so a failure here is of no interest. */
function stopDemo(id) {
  if (setup.scenarios && id !== null) ask(pathOf(id, "stop"), { method: "POST" }).catch(() => {});
}

function allowStop(allowed) {
  if (!allowed && document.activeElement === byId("stop")) byId("start").focus();
  byId("stop").disabled = !allowed;
}

function offerDemos() {
  const form = byId("controls");
  form.hidden = false;
  byId("scenario").append(...setup.scenarios.map((name) => new Option(name)));
  setText(byId("note"), setup.note);
  byId("empty").textContent = "Pick a scenario, and press Start.";
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    begin(`page/demos/${byId("scenario").value}?via=${form.elements.via.value}`);
  });
  byId("stop").addEventListener("click", () => stopDemo(watched.id));
  byId("reset").addEventListener("click", () => {
    stopDemo(watched.id);
    history.replaceState(null, "", location.pathname + location.search);
    watch(null);
  });
}

async function keepListing() {
  byId("empty").textContent = "No run has appeared yet.";
  for (; ; await pause(LIST_MS)) {
    if (document.hidden && listed.length) continue;
    try {
      listed = (await (await ask("runs")).json()).runs;
      report("list", null);
    } catch (error) {
      report("list", error instanceof Refusal ? error.message : LOST);
    }
    const isListed = listed.some((run) => run.id === watched.id);
    if (chosenId() === null && !isListed && !watched.beginning && listed.length) watch(listed[0].id);
    drawListed();
  }
}

/** The watched run's own stream is fresher than the list. */
function drawListed() {
  const entry = listed.find((run) => run.id === watched.id);
  if (entry && watched.screen) entry.status = watched.screen.view.status;
  drawList(listed, watched.id);
}

byId("retry").addEventListener("click", () => {
  byId("main").focus(); // the button is about to go
  begin(pathOf(watched.id, "retry"));
});
addEventListener("hashchange", () => watch(chosenId()));
setInterval(tick, 100);
watch(chosenId());
if (setup.scenarios) offerDemos();
else keepListing();
