// A run's stages, each with its bar on the timeline, and the agent's plan.

import { byId, DOT, element, keyedList, setIcon, setText } from "./dom.js";
import { counted, duration, say, timeTaken, translated } from "./words.js";

const RECENT_STAGES = 200;
const NOTABLE_FIRST = ["failed", "running", "unfinished", "pending"];
const drawnStages = new WeakMap(); // by row
const runningRows = new Set();
let work = [];
let origin = null; // when the run started
let lastChange = null;
let unfolded = false;

const drawRows = keyedList(byId("stages"), (stage) => stage.key, stageRow, drawStage);
const drawSteps = keyedList(byId("plan"), (step) => step.key, stageRow, drawStage);

/** Gives the last change of a status, in words. */
export function drawStages({ stages, started_at, ended }, state) {
  // A pause ends its run, and with it the stage of a question that lives on.
  const isPaused = ended && ["waiting", "answered"].includes(state);
  const pause = isPaused && stages.findLast(({ kind, status }) => kind === "question" && status === "unfinished");
  if (pause) stages = stages.map((stage) => (stage === pause ? { ...stage, status: state } : stage));
  const plans = [];
  const steps = [];
  [work, origin, lastChange] = [[], started_at, null];
  let isInPlan = false;
  stages.forEach((stage, index) => {
    if (stage.depth === 0) isInPlan = stage.kind === "plan" && stages[index + 1]?.depth > 0;
    (isInPlan ? (stage.depth ? steps : plans) : work).push(stage);
  });
  const done = steps.filter((step) => step.status === "done").length;
  setText(byId("plan-count"), `${done}/${steps.length}`);
  byId("plan").parentNode.hidden = !plans.length;
  drawSteps(steps);
  drawWork();
  return lastChange;
}

/** A very long list shows its recent stages, and those earlier ones that most need to be seen. */
function drawWork() {
  const earlier = unfolded ? [] : work.slice(0, -RECENT_STAGES);
  const notable = NOTABLE_FIRST.flatMap((status) => earlier.filter((stage) => stage.status === status));
  const kept = new Set(notable.slice(0, RECENT_STAGES));
  const shown = work.filter((stage, index) => index >= earlier.length || kept.has(stage));
  const which = notable.length > kept.size ? "show_earlier" : "show_finished";
  setText(byId("unfold"), shown.length < work.length ? say(which, work.length - shown.length) : null);
  setText(byId("stage-count"), counted(work.length));
  setText(byId("most-time"), mostTime());
  byId("stages").parentNode.hidden = !work.length;
  drawRows(shown);
  for (const row of runningRows) if (!row.isConnected) runningRows.delete(row);
}

/** Where a long run's time went, by the label of its finished calls. */
function mostTime() {
  const spent = new Map();
  const calls = work.filter(({ kind, started_at, ended_at }) => kind === "tool" && started_at != null && ended_at != null);
  for (const { label, started_at, ended_at } of calls) spent.set(label, (spent.get(label) ?? 0) + ended_at - started_at);
  const longest = [...spent].filter(([, seconds]) => seconds >= 1).sort(([, one], [, other]) => other - one);
  const words = longest.slice(0, 3).map(([label, seconds]) => `${label} ${duration(seconds)}`);
  return calls.length > 3 && words.length ? say("most_time", words.join(DOT)) : null;
}

export function clearStages() {
  unfolded = false;
  drawStages({ stages: [] });
}

/** The innermost stage that was started last, in words. */
export function currentStage() {
  const stage = work.findLast(({ status }) => status === "running");
  return stage && [stage.label, stage.subject].filter(Boolean).join(DOT);
}

export function drawStageTimes(view, now) {
  const isTimed = timeTaken(view, now) !== null;
  byId("stages").classList.toggle("timed", isTimed);
  if (isTimed) byId("stages").style.setProperty("--span", (view.ended_at ?? now) - origin);
  for (const row of runningRows) setText(row.querySelector(".time"), timeTaken(drawnStages.get(row).stage, now));
}

function stageRow() {
  const name = [element("bdi", { className: "label" }), " ", element("bdi", { className: "subject" })];
  return element(
    "li",
    {},
    element("span", {}),
    element("span", { className: "name" }, ...name),
    element("span", { className: "facts" }),
    element("span", { className: "track" }),
    element("span", { className: "time" }),
    element("bdi", { className: "detail" }),
    element("progress", {}),
  );
}

function drawStage(row, stage) {
  const before = drawnStages.get(row);
  const fingerprint = JSON.stringify([stage, origin]);
  if (before?.fingerprint === fingerprint) return;
  drawnStages.set(row, { stage, fingerprint });
  const [icon, name, facts, track, time, detail, bar] = row.children;
  const { status, completed, total, attempt, started_at, ended_at } = stage;
  const word = say(`stage.${status}`);
  if (status !== before?.stage.status) lastChange = say("joined", stage.label, word);
  runningRows[status === "running" ? "add" : "delete"](row);
  row.dataset.status = status;
  row.style.setProperty("--depth", stage.depth);
  row.ariaLevel = stage.depth + 1;
  setIcon(icon, stage.asks || status === "waiting" ? "needs_input" : status === "answered" ? "done" : status);
  setText(name.firstChild, stage.label);
  setText(name.lastChild, stage.subject);
  const numbers = completed == null ? [] : [completed, total].filter((number) => number != null);
  const counter = numbers.map(counted).join("/");
  const words = [counter, attempt > 1 && say("attempt", attempt)].filter(Boolean);
  const isObvious = ["pending", "running", "done"].includes(status); // from its icon
  facts.replaceChildren(
    words.join(DOT),
    element("span", { className: isObvious ? "unseen" : "" }, words.length ? DOT + word : word),
  );
  track.hidden = origin == null || (started_at ?? ended_at) == null;
  track.style.setProperty("--from", (started_at ?? ended_at) - origin);
  track.style.setProperty("--to", ended_at == null ? "var(--span)" : ended_at - origin);
  setText(time, timeTaken(stage, null));
  setText(detail, isObvious ? stage.detail : translated(stage.detail));
  bar.hidden = !(status === "running" && counter && total > 0);
  if (!bar.hidden) Object.assign(bar, { max: total, value: completed, ariaLabel: stage.label });
}

byId("unfold").addEventListener("click", () => {
  unfolded = true;
  byId("main").focus({ preventScroll: true });
  drawWork();
});
