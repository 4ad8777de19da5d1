// Draws a screen: one run's view, with the words that the server chose for it.

import { byId, element, keyedList, setIcon, setText } from "./dom.js";
import { resultNodes } from "./result.js";

const DOT = " \u00b7 ";
const SHORTEST_TIME = 0.1;
const drawnStages = new WeakMap(); // by row
const runningRows = new Set();
let drawn = null;
let news = null;

const drawStages = keyedList(byId("stages"), (stage) => stage.key, stageRow, drawStage);

/** `now` is on the view's own clock. */
export function drawRun(screen, now) {
  const { view } = screen;
  news = null;
  byId("run").hidden = false;
  byId("run").dataset.status = view.status;
  setIcon(byId("verdict-icon"), view.status);
  for (const part of ["headline", "title", "cause", "advice"]) setText(byId(part), screen[part]);
  byId("retry").hidden = !screen.can_retry;
  drawStages(view.stages);
  drawText(view.text);
  if (screen.result !== drawn?.result) {
    byId("result").replaceChildren(...(screen.result ? resultNodes(screen.result) : []));
  }
  setText(byId("warnings"), screen.warnings?.join("\n"));
  setText(byId("footnotes"), screen.footnotes?.join(DOT));
  for (const id of ["stages", "text", "result", "warnings"]) byId(id).parentNode.hidden = !byId(id).firstChild;

  if (screen.headline !== drawn?.headline) {
    news = [screen.headline, screen.cause].filter(Boolean).join(". ");
    document.title = `${screen.headline}${DOT}agent-progress`;
  }
  if (news) announce(news);
  drawn = screen;
  drawTimes(now);
}

export function clearRun() {
  drawn = null;
  drawStages([]);
  runningRows.clear();
  for (const id of ["text", "result", "announcer"]) byId(id).replaceChildren();
  byId("run").hidden = true;
  delete byId("run").dataset.status;
  document.title = "agent-progress";
}

export function drawTimes(now) {
  setText(byId("elapsed"), timeTaken(drawn.view, drawn.view.ended ? null : now));
  for (const row of runningRows) setText(row.querySelector(".time"), timeTaken(drawnStages.get(row), now));
}

export function announce(text) {
  byId("announcer").textContent = text;
}

function drawText(text) {
  const before = drawn?.view.text ?? "";
  const node = byId("text").firstChild;
  if (!node || !text.startsWith(before)) byId("text").textContent = text;
  else if (text !== before) node.appendData(text.slice(before.length));
}

function stageRow(stage) {
  const row = element(
    "li",
    {},
    element("span", {}),
    element("bdi", { className: "label" }),
    element("span", { className: "facts" }),
    element("span", { className: "time" }),
    element("bdi", { className: "detail" }),
    element("progress", {}),
  );
  row.style.setProperty("--depth", stage.depth);
  row.ariaLevel = stage.depth + 1;
  return row;
}

function drawStage(row, stage) {
  const before = drawnStages.get(row);
  if (before && Object.keys(stage).every((field) => stage[field] === before[field])) return;
  drawnStages.set(row, stage);
  const [icon, label, facts, time, detail, bar] = row.children;
  const { status, completed, total, attempt } = stage;
  if (status !== before?.status) news = `${stage.label}: ${status}`;
  runningRows[status === "running" ? "add" : "delete"](row);
  row.dataset.status = status;
  setIcon(icon, status);
  setText(label, stage.label);
  const numbers = completed == null ? [] : [completed, total].filter((number) => number != null);
  const counter = numbers.map((number) => number.toLocaleString("en", { maximumSignificantDigits: 12 })).join("/");
  setText(facts, [counter, attempt > 1 && `attempt ${attempt}`, status].filter(Boolean).join(DOT));
  facts.classList.toggle("obvious", ["pending", "running", "done"].includes(facts.textContent));
  setText(time, timeTaken(stage, null));
  setText(detail, stage.detail);
  bar.hidden = !(status === "running" && counter && total > 0);
  if (!bar.hidden) Object.assign(bar, { max: total, value: completed, ariaLabel: stage.label });
}

function timeTaken({ started_at, ended_at }, now) {
  const end = ended_at ?? now;
  if (started_at == null || end == null || end - started_at < SHORTEST_TIME) return null;
  const seconds = end - started_at;
  if (seconds < 59.95) return `${seconds.toFixed(1)}s`;
  const minutes = Math.floor(Math.round(seconds) / 60);
  const rest = (count) => String(count % 60).padStart(2, "0");
  return minutes < 60 ? `${minutes}m${rest(Math.round(seconds))}s` : `${Math.floor(minutes / 60)}h${rest(minutes)}m`;
}
