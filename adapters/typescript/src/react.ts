import * as React from "react";
import { FollowedRun, type RunActions, type UseRunOptions } from "./followed.ts";
import { partsOf } from "./request.ts";
import type { RunView } from "./view.ts";

export type { UseRunOptions };

export interface UseRun<T = unknown> extends RunActions {
  readonly view: RunView<T>;
  /** The server is out of reach, and is being tried again. The view is the last that was known. */
  readonly offline: boolean;
}

// <Activity> cleans up every effect of what it hides, except insertion effects. A React too old to have it
// may forget those on unmounting.
const useLifetime = Object.keys(React).some((name) => name.endsWith("Activity"))
  ? React.useInsertionEffect
  : React.useEffect;

/**
 * Follows the run at a URL, or none while that is null. A new `url`, `method`, `json` or `body` starts a new
 * run, and none of them needs a memo. Unmounting closes the connection. Being hidden does not.
 */
export function useRun<T = unknown>(url: string | URL | null, options: UseRunOptions<T> = {}): UseRun<T> {
  let [run, setRun] = React.useState(() => new FollowedRun(url, options));
  const differs = run.differsFrom(partsOf(url, options));
  if (differs === true) setRun((run = new FollowedRun(url, options)));

  React.useEffect(() => {
    if (typeof differs === "function") {
      const replace = () => setRun((current) => (current === run ? new FollowedRun(url, options) : current));
      void differs().then((isOther) => isOther && replace());
    }
    run.options = options;
    run.start();
  });

  const held = React.useRef<FollowedRun<T>>(null);
  useLifetime(() => {
    held.current = run;
    return () => {
      held.current = null;
      // StrictMode and hot reloading clean an effect up only to run it again at once.
      queueMicrotask(() => held.current !== run && run.close());
    };
  }, [run]);

  const read = () => run.shown;
  const { view, offline, mistake } = React.useSyncExternalStore(run.subscribe, read, read);
  if (mistake) throw mistake; // for the nearest error boundary
  return { view, offline, stop: run.stop, answer: run.answer };
}
