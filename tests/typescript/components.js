// One component in React and in Vue. `show(() => [url, options])` calls its argument anew in every render.

import * as react from "agent-progress/react";
import * as vue from "agent-progress/vue";
import { Activity, createElement, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { createApp, h, KeepAlive, shallowRef } from "vue";
import { Run as ManualsRun } from "./component.tsx";
import ManualsVueRun from "./Component.vue";

const main = document.querySelector("main");
const inWords = (view, offline) => [view.status, view.text, offline && "offline"].filter(Boolean).join(" ");

function inReact() {
  function Run({ asking }) {
    const { view, offline } = (window.run = react.useRun(...asking()));
    return createElement("output", null, inWords(view, offline));
  }
  const root = createRoot(main);
  return (asking, isHidden) => {
    const run = createElement(
      ...(typeof asking === "string" ? [ManualsRun, { url: asking }] : [Run, { asking }]),
    );
    const mode = isHidden ? "hidden" : "visible";
    root.render(createElement(StrictMode, null, asking && createElement(Activity, { mode }, run)));
  };
}

function inVue() {
  const Run = {
    props: ["asking"],
    setup(props) {
      const { view, offline } = (window.run = vue.useRun(
        () => props.asking()[0],
        () => props.asking()[1] ?? {},
      ));
      return () => h("output", inWords(view.value, offline.value));
    },
  };
  const shown = shallowRef({});
  const render = () => {
    const { asking, isHidden } = shown.value;
    const run = () =>
      h(...(typeof asking === "string" ? [ManualsVueRun, { url: asking }] : [Run, { asking }]));
    return asking && h(KeepAlive, null, () => (isHidden ? null : run()));
  };
  createApp({ render }).mount(main);
  return (asking, isHidden) => (shown.value = { asking, isHidden });
}

window.show = location.search === "?vue" ? inVue() : inReact();
