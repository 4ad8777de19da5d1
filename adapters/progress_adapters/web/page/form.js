// The controls for a question's fields. What is typed goes to the server as typed, and is read there.

import { element } from "./dom.js";
import { canSay, say } from "./words.js";

const MOST_BUTTONS = 12;
const MOST_RADIOS = 5;
const INPUTS = {
  integer: { inputMode: "numeric" },
  number: { inputMode: "decimal" },
  date: { type: "date" },
  time: { type: "time" },
  "date-time": { type: "datetime-local" },
};
let fieldCount = 0;

/** A choice is its label, and its value as JSON. */
export const choiceLabel = ([label, json]) => (canSay(`choice.${json}`) ? say(`choice.${json}`) : label);

export function formControls(fields) {
  const [{ name, kind, choices }] = fields;
  if (!name && kind === "choice" && choices.length <= MOST_BUTTONS) {
    const button = (choice) => element("button", { value: choice[1] }, element("bdi", {}, choiceLabel(choice)));
    return [element("div", { className: "choices" }, ...choices.map(button))];
  }
  const send = element("button", { className: "primary" }, say("send"));
  return [element("div", { className: name ? "fields" : "fields alone" }, ...fields.map(labelled)), send];
}

function labelled(field) {
  const id = `field-${++fieldCount}`;
  const kindInWords = say(`field.${field.kind}`);
  const isGroup = field.kind === "choices" || (field.kind === "choice" && field.choices.length <= MOST_RADIOS);
  const label = element(isGroup ? "legend" : "label", { htmlFor: id, dir: "auto" }, field.label || kindInWords);
  const notes = [
    field.description,
    field.label && !["text", "choice"].includes(field.kind) && kindInWords,
    field.default != null && !field.choices.length ? say("default", field.default) : field.optional && !field.chosen.length && say("optional"),
  ];
  const note = element("p", { id: `${id}-note`, className: "aside prose" }, notes.filter(Boolean).join(" \u00b7 "));
  const control = isGroup ? element("div", { className: "options" }, ...options(field)) : entry(field);
  const holder = element(isGroup ? "fieldset" : "div", { className: `field-${field.kind}` }, label, control, note);
  control.id = id;
  (isGroup ? holder : control).setAttribute("aria-describedby", note.id);
  return holder;
}

/** The name of a control is its field's after a slash, since the only field of a plain question has none. */
function options({ name, kind, choices, chosen }) {
  return choices.map((choice) => {
    const type = kind === "choices" ? "checkbox" : "radio";
    const input = element("input", { type, name: `/${name}`, value: choice[1], checked: chosen.includes(choice[1]) });
    return element("label", {}, input, element("bdi", {}, choiceLabel(choice)));
  });
}

function entry({ name, kind, choices, chosen, secret, default: placeholder }) {
  const common = { name: `/${name}`, autocomplete: "off" };
  if (kind === "choice") {
    const listed = choices.map((choice) => new Option(choiceLabel(choice), choice[1], false, chosen.includes(choice[1])));
    return element("select", common, ...(chosen.length ? [] : [new Option("", "")]), ...listed);
  }
  Object.assign(common, { placeholder: placeholder ?? "", dir: "auto" });
  if (kind === "list" || kind === "json") return element("textarea", { ...common, rows: 3, spellcheck: false });
  return element("input", { ...common, ...(secret ? { type: "password" } : INPUTS[kind]) });
}

export const controlOf = (form, name) => [...form.elements].find((control) => control.name === `/${name}`);

/** What the form holds, by the fields' names. */
export function formValues(form, fields) {
  const data = new FormData(form);
  const value = ({ name, kind }) => (kind === "choices" ? data.getAll(`/${name}`) : (data.get(`/${name}`) ?? ""));
  return Object.fromEntries(fields.map((field) => [field.name, value(field)]));
}

/** The same, as the server needs it: it knows neither the viewer's time zone, nor that commas part no lines. */
export function typedAnswer(form, fields) {
  const values = formValues(form, fields);
  for (const { name, kind } of fields.filter((field) => values[field.name])) {
    if (kind === "date-time") values[name] = withOffset(values[name]);
    if (kind === "list") values[name] += "\n";
  }
  return values;
}

function withOffset(local) {
  const minutes = -new Date(local).getTimezoneOffset();
  const parts = [Math.trunc(minutes / 60), minutes % 60].map((part) => String(Math.abs(part)).padStart(2, "0"));
  return `${local}${minutes < 0 ? "-" : "+"}${parts.join(":")}`;
}

export function restoreValues(form, values) {
  for (const control of form.elements) {
    const value = control.name && values[control.name.slice(1)];
    if (!control.name || value === undefined) continue;
    if (["radio", "checkbox"].includes(control.type)) control.checked = [value].flat().includes(control.value);
    else control.value = value;
  }
}
