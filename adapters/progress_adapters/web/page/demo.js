// The controls of a server that has no source, and plays the demo scenarios instead.

import { post, runPath } from "./connection.js";
import { byId, setText, setup } from "./dom.js";

/** The choices are kept in the address, where a reload finds them. */
export function offerDemos({ start, stop, reset }) {
  const form = byId("controls");
  const { scenario, via } = form.elements;
  const remembered = new URLSearchParams(location.search);
  form.hidden = false;
  scenario.append(...setup.scenarios.map((name) => new Option(name, name, false, name === remembered.get("demo"))));
  via.value = remembered.get("via");
  setText(byId("note"), setup.note);
  form.addEventListener("change", () => remember({ demo: scenario.value, via: via.value }));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    start(`page/demos/${scenario.value}?via=${via.value}`);
  });
  byId("stop").addEventListener("click", stop);
  byId("reset").addEventListener("click", () => {
    reset();
    [scenario.selectedIndex, via.value] = [0, "replay"];
    remember({ demo: null, via: null });
  });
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
  if (setup.scenarios && id !== null) post(`page/${runPath(id, "stop")}`).catch(() => {});
}

export function allowDemoStop(allowed) {
  if (!allowed && document.activeElement === byId("stop")) byId("start").focus();
  byId("stop").disabled = !allowed;
}
