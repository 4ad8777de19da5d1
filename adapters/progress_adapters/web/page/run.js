// Draws a screen: one run's view, with the words that the server chose for it.

import { byId, DOT, element, setIcon, setText } from "./dom.js";
import { resultNodes } from "./result.js";
import { clearStages, currentStage, drawStages, drawStageTimes } from "./stages.js";
import { drawText } from "./text.js";
import { timeTaken } from "./time.js";

let drawn = null;

/** `now` is on the view's own clock. */
export function drawRun(screen, now) {
  const { view } = screen;
  const differs = (part) => JSON.stringify(screen[part]) !== JSON.stringify(drawn?.[part]);
  byId("run").hidden = false;
  byId("run").dataset.status = view.status;
  setIcon(byId("verdict-icon"), view.status);
  for (const part of ["headline", "cause", "advice", "setbacks"]) setText(byId(part), screen[part]);
  if (differs("title")) {
    // A path or a URL may wrap after a slash.
    byId("title").replaceChildren(...screen.title.split(/(?<=\/)/).flatMap((part) => [part, element("wbr", {})]));
  }
  let news = drawStages(view);
  setText(byId("current"), currentStage());
  if (differs("result")) byId("result").replaceChildren(...(screen.result ? resultNodes(screen.result) : []));
  setText(byId("warnings"), screen.warnings?.join("\n"));
  if (differs("footnotes")) {
    byId("footnotes").replaceChildren(...(screen.footnotes ?? []).map((note) => element("li", {}, note)));
  }
  for (const id of ["result", "warnings", "footnotes"]) byId(id).parentNode.hidden = !byId(id).firstChild;

  if (differs("headline")) news = [screen.headline, screen.cause].filter(Boolean).join(". ");
  if (news) announce(news);
  drawn = screen;
  drawTitle();
  drawTimes(now);
}

export function clearRun() {
  drawn = null;
  clearStages();
  drawText({ keep: 0, pieces: [] });
  for (const id of ["result", "announcer", "footnotes"]) byId(id).replaceChildren();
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

function drawTitle() {
  const state = byId("run").classList.contains("stale") ? "Disconnected" : drawn?.headline;
  document.title = [state, "agent-progress"].filter(Boolean).join(DOT);
}
