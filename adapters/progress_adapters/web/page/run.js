// Draws a screen: one run's view, with the words that the server chose for it.

import { byId, element, keyedList, setIcon, setText } from "./dom.js";
import { resultNodes } from "./result.js";

const DOT = " \u00b7 ";
const SHORTEST_TIME = 0.1;
const RECENT_STAGES = 200;
const BLOCK_LENGTH = 4000;
const drawnStages = new WeakMap(); // by row
const runningRows = new Set();
let drawn = null;
let news = null;
let unfolded = false;

const drawRows = keyedList(byId("stages"), (stage) => stage.key, stageRow, drawStage);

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
  unfolded = false;
  drawStages([]);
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

/** In a very long list, early stages that are done are left out until the user asks for them. */
function drawStages(stages) {
  const firstRecent = unfolded ? 0 : stages.length - RECENT_STAGES;
  const shown = stages.filter((stage, index) => index >= firstRecent || stage.status !== "done");
  const folded = stages.length - shown.length;
  setText(byId("unfold"), folded ? `Show earlier finished stages (${folded.toLocaleString("en")})` : null);
  drawRows(shown);
  for (const row of runningRows) if (!row.isConnected) runningRows.delete(row);
}

/** Text grows in blocks of whole lines, since the browser lays a block out anew whenever it changes. */
function drawText(text) {
  const holder = byId("text");
  const before = drawn?.view.text ?? "";
  const grows = text.startsWith(before);
  if (!grows) holder.replaceChildren();
  for (const line of text.slice(grows ? before.length : 0).match(/[^\n]*\n|[^\n]+/g) ?? []) {
    const block = holder.lastChild?.firstChild;
    const isFull = block?.length > BLOCK_LENGTH && block.data.endsWith("\n");
    if (block && !isFull) block.appendData(line);
    else holder.append(element("div", {}, line));
  }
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
  if (minutes < 60) return `${minutes}m${rest(Math.round(seconds))}s`;
  return `${Math.floor(minutes / 60)}h${rest(minutes)}m`;
}

byId("unfold").addEventListener("click", () => {
  unfolded = true;
  byId("main").focus({ preventScroll: true });
  drawStages(drawn.view.stages);
});
