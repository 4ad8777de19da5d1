export { END_OF_INPUT, type RunEvent } from "./events.ts";
export type { Limits } from "./limits.ts";
export { parseEvent } from "./native.ts";
export { reduce } from "./reducer.ts";
export type { Validator } from "./results.ts";
export { initialState, type RunOptions, type RunState } from "./state.ts";
export { Tracker } from "./tracker.ts";
export { type RunView, type StageView, viewOf } from "./view.ts";
export { watch, type WatchOptions } from "./watch.ts";
