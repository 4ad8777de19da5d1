// The saved page: shows how each run ended, and replays the steps that led there.

import { byId, setText, setup } from "./dom.js";
import { chosenId, drawList, linkTo } from "./list.js";
import { clearRun, drawRun } from "./run.js";
import { drawPlainText, drawText } from "./text.js";
import { say } from "./words.js";

const FRAME_MS = 50;
const slider = byId("position");
let story, folded, playing;

function choose() {
  if (chosenId() === null) history.replaceState(null, "", linkTo(setup.runs[0].id));
  story = setup.runs.find((run) => run.id === chosenId());
  folded = null;
  stopPlaying();
  clearRun();
  drawList(setup.listing, chosenId());
  setText(byId("problem"), story ? null : say("refused.not_in_file"));
  byId("player").hidden = !story?.steps.length;
  if (!story) return;
  slider.max = story.steps.length + 1; // the last place is the ending
  showPlace(Number(slider.max));
}

function showPlace(place) {
  slider.value = place;
  if (place > story.steps.length) {
    drawText(story.text);
    return drawRun(story.screen, null);
  }
  if (!folded || place < folded.place) folded = { place: 0, stages: new Map(), text: "" };
  for (; folded.place < place; folded.place++) {
    const { stage, changes, delta, drop = 0 } = story.steps[folded.place];
    if (changes) folded.stages.set(stage, { ...folded.stages.get(stage), ...changes });
    else folded.text = (drop ? folded.text.slice(0, -drop) : folded.text) + delta;
  }
  const { view, title } = story.screen;
  const status = place ? "running" : "idle";
  const stages = view.stages.map(({ key }) => folded.stages.get(key)).filter(Boolean);
  const isTimed = view.started_at != null;
  const untimed = (stage) => ({ ...stage, started_at: null, ended_at: null });
  const soFar = { status, stages: isTimed ? stages : stages.map(untimed), started_at: view.started_at };
  drawPlainText(folded.text);
  drawRun({ view: soFar, title }, story.steps[place - 1]?.at);
}

function play() {
  let place = slider.valueAsNumber > story.steps.length ? 0 : slider.valueAsNumber;
  const began = performance.now() - (story.cues[place - 1] ?? 0);
  byId("play").textContent = say("pause");
  showPlace(place);
  playing = setInterval(() => {
    while (story.cues[place] <= performance.now() - began) place++;
    if (place !== slider.valueAsNumber) showPlace(place);
    if (place > story.steps.length) stopPlaying();
  }, FRAME_MS);
}

function stopPlaying() {
  clearInterval(playing);
  playing = null;
  byId("play").textContent = say("replay");
}

byId("play").addEventListener("click", () => (playing ? stopPlaying() : play()));
slider.addEventListener("input", () => {
  stopPlaying();
  showPlace(slider.valueAsNumber);
});
addEventListener("hashchange", choose);
setText(byId("note"), setup.note && say("demo_note", setup.note));
choose();
