// Draws a screen: one run's view, in the viewer's words.

import { byId, DOT, element, setIcon, setText } from "./dom.js";
import { resultNodes } from "./result.js";
import { clearStages, currentStage, drawStages, drawStageTimes } from "./stages.js";
import { drawText } from "./text.js";
import { canSay, say, timeOfDay, timeTaken, translated, usageWords } from "./words.js";

let drawn = null;

/** What a run is called in the header, the list and the tab. A wait for the viewer comes before all else. */
export const stateOf = ({ status, waiting, answered, stopping }) =>
  stopping ? "stopping" : waiting ? "waiting" : answered && status === "needs_input" ? "answered" : status;

export const iconOf = (state) => ({ waiting: "needs_input", answered: "done", stopping: "running" })[state] ?? state;

/** Why a run ended as it did, by its error's code. Null if its status says it all. */
function reasonOf({ code, remote_code }) {
  const key = `verdict.${remote_code === "no_answer" ? remote_code : code}`;
  return canSay(key) ? say(key) : null;
}

/** An error's message, and the producer's own code for it. A wait has none: it would only repeat the question. */
export function causeOf({ cause, remote_code }, state) {
  if (!cause || ["waiting", "answered"].includes(state)) return null;
  return translated(cause) + (remote_code ? ` (${remote_code})` : "");
}

const warningWords = ({ code, count, message }) => say("joined", count > 1 ? `${code} (\u00d7${count})` : code, translated(message));

function headlineOf(screen, state) {
  const { validated_by: check } = screen;
  const phrase = check ? say(check === "json" ? "verdict.json" : "verdict.validated", check) : reasonOf(screen);
  return phrase ? say("joined", say(`status.${state}`), phrase) : say(`status.${state}`);
}

function footnotesOf({ usage, cost, model, session_id, counts }) {
  return [
    ...usageWords(usage ?? {}),
    cost,
    model && say("model", model),
    session_id && say("session", session_id),
    counts?.duplicate && say("duplicates", counts.duplicate),
    counts?.stale && say("stale", counts.stale),
  ].filter(Boolean);
}

/** `now` is on the view's own clock. */
export function drawRun(given, now) {
  const { view, warnings = [], files = [] } = given;
  const state = stateOf({ ...given, status: view.status });
  const cause = causeOf(given, state);
  const screen = { ...given, state, headline: headlineOf(given, state), footnotes: footnotesOf(given) };
  const differs = (part) => screen[part] !== drawn?.[part] && JSON.stringify(screen[part]) !== JSON.stringify(drawn?.[part]);
  const items = (id, texts) => byId(id).replaceChildren(...texts.map((text) => element("li", { dir: "auto" }, text)));
  const isUnknown = view.status === "incomplete" && screen.code !== "truncated";
  const started = timeOfDay(view.started_at);

  byId("run").hidden = false;
  Object.assign(byId("run").dataset, { status: view.status, state });
  setIcon(byId("verdict-icon"), iconOf(state));
  setText(byId("headline"), screen.headline);
  setText(byId("title"), screen.title);
  byId("title").title = screen.title;
  setText(byId("started"), started && say("started", started));
  setText(byId("warned"), warnings.length ? say("warning_count", warnings.length) : null);
  setText(byId("setbacks"), screen.setbacks ? say("setbacks", screen.setbacks) : null);
  setText(byId("cause"), cause);
  byId("cause").classList.toggle("lines", /\n.*\n/.test(cause));
  setText(byId("advice"), isUnknown ? say("outcome_unknown") : screen.may_go_on ? say("may_go_on") : null);
  let news = drawStages(view, state);
  setText(byId("current"), state === "running" ? currentStage() : null);
  byId("tool-details").hidden = !screen.hides_details;
  if (differs("result")) byId("result").replaceChildren(...(screen.result ? resultNodes(screen.result) : []));
  if (differs("warnings")) items("warnings", warnings.map(warningWords));
  if (differs("files")) items("files", files);
  if (differs("footnotes")) items("footnotes", screen.footnotes);
  setText(byId("file-count"), String(files.length));
  for (const id of ["result", "warnings", "files", "footnotes"]) byId(id).parentNode.hidden = !byId(id).firstChild;

  if (differs("headline")) news = [screen.headline, cause].filter(Boolean).join(". ");
  if (news) announce(news);
  drawn = screen;
  drawTitle();
  drawTimes(now);
}

export function clearRun() {
  drawn = null;
  clearStages();
  drawText({ keep: 0, pieces: [] });
  for (const id of ["result", "announcer", "footnotes", "warnings", "files"]) byId(id).replaceChildren();
  byId("run").hidden = true;
  delete byId("run").dataset.status;
  setStale(false);
}

/** A stale run is one that the server no longer vouches for. */
export function setStale(isStale) {
  byId("run").classList.toggle("stale", isStale);
  drawTitle();
}

export function drawTimes(now) {
  setText(byId("elapsed"), timeTaken(drawn.view, drawn.view.ended ? null : now));
  drawStageTimes(drawn.view, drawn.view.ended ? null : now);
}

export function announce(text) {
  byId("announcer").textContent = text;
}

/** The tab also counts the other runs that wait for the viewer. */
export function drawTitle() {
  const state = byId("run").classList.contains("stale") ? "disconnected" : drawn?.state;
  const others = byId("run-list").querySelectorAll('[data-state="waiting"]:not([aria-current])').length;
  const words = [state && say(`status.${state}`), drawn?.title ?? "agent-progress"];
  document.title = (others ? `(${others}) ` : "") + words.filter(Boolean).join(DOT);
}

byId("warned").addEventListener("click", () => byId("warnings").parentNode.focus());
