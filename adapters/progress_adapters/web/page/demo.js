// The controls of a server that has no source, and plays the demo scenarios instead.

import { post, runPath } from "./connection.js";
import { byId, setText, setup } from "./dom.js";
import { chosenId } from "./list.js";
import { say } from "./words.js";

/** The choices are kept in the address, where a reload and Back find them. */
export function offerDemos({ start, stop, reset }) {
  const form = byId("controls");
  const { scenario, via } = form.elements;
  form.hidden = false;
  scenario.append(...setup.scenarios.map((name) => new Option(name, name)));
  showDemoChoices();
  setText(byId("note"), say("demo_note", setup.note));
  // An entry of the history that names a run keeps the choices that started it.
  form.addEventListener("change", () => chosenId() === null && remember({ demo: scenario.value, via: via.value }));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const choices = { demo: scenario.value, via: via.value };
    if (await start(`page/demos/${choices.demo}?via=${choices.via}`)) remember(choices);
  });
  byId("stop").addEventListener("click", stop);
  byId("reset").addEventListener("click", () => {
    reset();
    remember({ demo: null, via: null });
    showDemoChoices();
  });
}

export function showDemoChoices() {
  const { scenario, via } = byId("controls").elements;
  const remembered = new URLSearchParams(location.search);
  scenario.selectedIndex = Math.max(setup.scenarios.indexOf(remembered.get("demo")), 0);
  via.value = remembered.get("via") ?? "replay";
}

function remember(choices) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(choices)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(history.state, "", address);
}

/** A demo that nobody can stop any more ends by itself, so a failure here is of no interest. */
export function stopDemo(id) {
  if (setup.scenarios && id !== null) post(runPath(id, "stop")).catch(() => {});
}

export function allowDemoStop(allowed) {
  if (!allowed && document.activeElement === byId("stop")) byId("start").focus();
  byId("stop").disabled = !allowed;
}
