// The questions that a run is waiting on. An answer cannot be undone, so it must be meant, and its fate is told.

import { explain, post, Refusal, runPath } from "./connection.js";
import { byId, DOT, element, keyedList, setText } from "./dom.js";
import { choiceLabel, controlOf, formControls, formValues, restoreValues, typedAnswer } from "./form.js";
import { announce } from "./run.js";
import { duration, say, translated } from "./words.js";

const DOUBLE_PRESS_MS = 700;
const cards = new WeakMap(); // what each form stands for
const outcomes = new Map(); // by run: what became of this tab's last answer
let press = { began: -Infinity, at: -Infinity }; // the last key or click
let pressedButton = null;
let shownRun = null;
let onAnswered = () => {};

const keyOf = ({ runId, stage, mark }) => JSON.stringify([runId, stage, mark]);

const drawCards = keyedList(byId("questions"), (asked) => keyOf(asked) + asked.mayAnswer, questionCard, updateCard);

export function whenAnswered(listener) {
  onAnswered = listener;
}

export function drawQuestions(runId, questions = [], mayAnswer = false) {
  const holder = byId("questions");
  const [first, hadFocus] = [holder.firstChild, holder.contains(document.activeElement)];
  shownRun = runId;
  drawCards(questions.map((question) => ({ ...question, message: translated(question.message), runId, mayAnswer })));
  drawOutcome();
  // Never a button, which a key that is already on its way would press.
  if (hadFocus && !holder.contains(document.activeElement)) holder.focus({ preventScroll: true });
  if (holder.firstChild && holder.firstChild !== first && !document.activeElement?.matches("input, textarea")) {
    holder.firstChild.scrollIntoView({ block: holder.firstChild.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
  }
}

/** `now` is the server's time of day. */
export function drawDeadlines(now) {
  for (const form of byId("questions").children) {
    const { deadline, isSent } = cards.get(form);
    const left = deadline - now;
    const words = left > 0 ? say("deadline", duration(Math.ceil(left), 0)) : say("overdue");
    setText(form.querySelector(".deadline"), deadline && !isSent ? words : null);
  }
}

function questionCard(asked) {
  announce(asked.message);
  const preview = element("pre", { className: "preview", tabIndex: 0, role: "group", ariaLabel: say("preview") }, asked.preview);
  const controls = asked.mayAnswer ? formControls(asked.fields) : [element("p", { className: "aside" }, say("read_only"))];
  const form = element(
    "form",
    { className: "question", noValidate: true },
    element(
      "fieldset",
      {},
      element("legend", { className: "prose" }, asked.message),
      element("p", { className: "deadline", role: "timer", hidden: true }),
      ...(asked.preview ? [preview] : []),
      element("div", { className: "answering" }, ...controls),
    ),
    element("p", { className: "sent", hidden: true }),
    element("p", { className: "refusal prose", role: "alert" }),
  );
  const card = { ...asked, shownAt: performance.now() };
  cards.set(form, card);
  restoreValues(form, draftOf(card));
  form.addEventListener("input", () => saveDraft(card, formValues(form, asked.fields.filter((field) => !field.secret))));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (isMeant(card) && !card.isSent && !card.isSending) send(form, card, event.submitter);
  });
  // The second half of a double click must not land on the question that took the first one's place.
  if (card.shownAt - press.at < DOUBLE_PRESS_MS) {
    const buttons = [...form.querySelectorAll("button")];
    const lock = (isLocked) => buttons.forEach((button) => (button.disabled = isLocked));
    lock(true);
    setTimeout(lock, press.at + DOUBLE_PRESS_MS - card.shownAt, false);
  }
  return form;
}

/** A screen reader or a voice presses a button with no key or pointer, so an old press says nothing. */
const isMeant = ({ shownAt }) => press.began >= shownAt || (!press.isDown && performance.now() - press.at > DOUBLE_PRESS_MS);

function updateCard(form, { is_answered, refused }) {
  const card = cards.get(form);
  // The worker's own validators may refuse an answer that the store took, and then it asks again.
  if (refused && refused !== card.refused) {
    if (card.outcome?.isUsed) Object.assign(card.outcome, { words: say("not_accepted"), isUsed: false });
    Object.assign(card, { refused, isSent: false });
  }
  card.isSent ||= is_answered;
  if (card.isSent && form.contains(document.activeElement)) byId("questions").focus({ preventScroll: true });
  form.querySelector(".answering").hidden = Boolean(card.isSent);
  form.ariaBusy = Boolean(card.isSending);
  setText(form.querySelector(".sent"), card.isSent ? say("sent") : card.isSending ? say("sending") : null);
}

async function send(form, card, button) {
  const { runId, stage, mark, fields } = card;
  const choice = fields[0].choices.find(([, json]) => json === button?.value);
  const typed = choice ? { "": choice[1] } : typedAnswer(form, fields);
  const conclude = (words, isUsed) => {
    outcomes.set(runId, { words: say(words), isUsed, answer: choice ? card.message + DOT + choiceLabel(choice) : card.message });
    saveDraft(card, null);
    Object.assign(card, { isSent: true, outcome: outcomes.get(runId) });
  };
  let nextRun = null;
  outcomes.delete(runId);
  refuse(form, "");
  card.isSending = true;
  updateCard(form, {});
  try {
    nextRun = (await post(runPath(runId, "answer"), { stage, mark, typed })).next_run;
    conclude("used", true);
    if (nextRun) outcomes.set(nextRun, outcomes.get(runId));
  } catch (error) {
    if (error.code === "not_open") conclude(card.mayHaveArrived ? "maybe_used" : "not_used", false);
    else if (form.isConnected) refuse(form, explain(error, "maybe_sent"), error.field);
    else conclude("maybe_used", false);
    card.mayHaveArrived ||= !(error instanceof Refusal) || error.status >= 500;
  }
  card.isSending = false;
  updateCard(form, {});
  drawOutcome();
  onAnswered(runId, nextRun);
}

/** The reason stands under the field that it concerns, or else under the form. What was typed stays. */
function refuse(form, reason, field) {
  const refusal = form.querySelector(".refusal");
  const control = field == null ? null : controlOf(form, field);
  for (const marked of form.querySelectorAll("[aria-invalid]")) marked.ariaInvalid = null;
  (control?.closest(".fields > *") ?? form).append(refusal);
  refusal.textContent = reason;
  if (control) control.ariaInvalid = true;
  if (control) control.focus();
  else if (reason) refusal.scrollIntoView({ block: "nearest" });
}

function drawOutcome() {
  const outcome = outcomes.get(shownRun);
  byId("outcome").hidden = !outcome;
  byId("outcome").classList.toggle("unused", !outcome?.isUsed);
  setText(byId("outcome-words"), outcome?.words);
  setText(byId("outcome-answer"), outcome?.answer);
}

// A half-typed answer outlasts Back and a reload, in this tab alone. A browser may refuse all storage.

function draftOf(card) {
  try {
    return JSON.parse(sessionStorage.getItem(location.pathname + keyOf(card))) ?? {};
  } catch {
    return {};
  }
}

function saveDraft(card, values) {
  try {
    sessionStorage.setItem(location.pathname + keyOf(card), JSON.stringify(values));
  } catch {}
}

function notePress({ repeat, timeStamp }) {
  press = { began: repeat ? press.began : timeStamp, before: press.began, at: timeStamp, isDown: true };
}

for (const name of ["keydown", "pointerdown"]) addEventListener(name, notePress, true);
// Only this event knows a double click, however slow the system allows one to be.
addEventListener("mousedown", (event) => {
  if (event.detail <= 1) return;
  press.began = press.before;
  if (pressedButton) event.preventDefault(); // or it would select the text that took the button's place
});
addEventListener("click", ({ detail, target }) => detail === 1 && (pressedButton = target.closest(".question button")));
for (const name of ["keyup", "pointerup", "pointercancel"]) {
  addEventListener(name, (event) => Object.assign(press, { at: event.timeStamp, isDown: false }), true);
}
