// The way back to a run's worker: Stop, and the questions that the run is waiting on.

import { explain, post, runPath } from "./connection.js";
import { byId, element, keyedList, setText, setup } from "./dom.js";
import { announce } from "./run.js";

const stopping = new Set(); // the ids of the runs whose workers have yet to confirm
let controlledId = null;

const drawQuestions = keyedList(
  byId("questions"),
  ({ id, stage, mayAnswer }) => JSON.stringify([id, stage.key, stage.attempt, stage.question, mayAnswer]),
  questionForm,
  () => {},
);

/** `actions` are those that the server allows this viewer. */
export function drawControls(id, view, actions = []) {
  controlledId = id;
  const isOpen = view && !view.ended;
  if (view?.ended) stopping.delete(id);
  byId("stop-run").hidden = !(isOpen && actions.includes("stop"));
  if (!isOpen) setText(byId("stop-refusal"), null);
  drawStop();
  const asking = isOpen ? view.stages.filter((stage) => stage.question) : [];
  drawQuestions(asking.map((stage) => ({ id, stage, mayAnswer: actions.includes("answer") })));
}

function drawStop() {
  const isStopping = stopping.has(controlledId);
  byId("stop-run").ariaDisabled = isStopping; // `disabled` would drop the focus
  byId("stop-run").textContent = isStopping ? "Stopping\u2026" : "Stop";
}

function questionForm({ id, stage, mayAnswer }) {
  const { question } = stage;
  announce(question.message);
  const inputs = mayAnswer ? answerInputs(question) : [element("p", { className: "aside" }, "Waiting for an answer.")];
  const legend = element("legend", { className: "prose" }, question.message);
  const fields = element("fieldset", {}, legend, element("div", { className: "toolbar" }, ...inputs));
  const refusal = element("p", { className: "refusal", role: "alert" });
  const form = element("form", { className: "question" }, fields, refusal);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    refusal.textContent = "";
    const json = question.choices ? event.submitter.value : typedJson(question.field, form.elements.answer.value);
    if (json === null) return refusal.append(question.field === "json" ? "That is not JSON." : "That is no number.");
    fields.disabled = true;
    try {
      const path = (setup.scenarios ? "page/" : "") + runPath(id, "answer");
      await post(path, `{"stage":${JSON.stringify(stage.key)},"value":${json}}`);
      byId("main").focus({ preventScroll: true }); // the form is about to go
    } catch (error) {
      fields.disabled = false;
      refusal.textContent = explain(error);
      form.elements[1].focus();
    }
  });
  return form;
}

function answerInputs({ choices, field, schema }) {
  if (choices) return choices.map(([label, value]) => element("button", { value }, label));
  const placeholder = { text: "Your answer", number: "A number", json: "Your answer, as JSON" }[field];
  return [
    element("input", { name: "answer", placeholder, ariaLabel: placeholder, autocomplete: "off" }),
    element("button", { className: "primary" }, "Send"),
    ...(schema ? [element("code", { className: "aside" }, schema)] : []),
  ];
}

/** JSON goes as it was typed, since JavaScript would round a long number. Null if it is not JSON. */
function typedJson(field, typed) {
  if (field === "text") return JSON.stringify(typed);
  try {
    JSON.parse(typed);
    return typed;
  } catch {
    return null;
  }
}

byId("stop-run").addEventListener("click", async () => {
  const id = controlledId;
  if (stopping.has(id)) return;
  stopping.add(id);
  setText(byId("stop-refusal"), null);
  drawStop();
  try {
    await post(runPath(id, "stop"));
  } catch (error) {
    stopping.delete(id);
    if (id === controlledId) setText(byId("stop-refusal"), explain(error));
    drawStop();
  }
});
