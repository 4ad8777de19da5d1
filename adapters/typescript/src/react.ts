import { useEffect, useMemo, useRef, useState } from "react";
import { answer, stop } from "./control.ts";
import { initialState } from "./state.ts";
import type { RunView } from "./view.ts";
import { viewOf } from "./viewing.ts";
import { watch, type WatchOptions } from "./watch.ts";

export interface UseRunOptions<T = unknown> extends Omit<WatchOptions<T>, "signal"> {
  /** Where to stop and answer the run: `/runs/ID`. By default, `url` if it ends in `/events`. */
  readonly runUrl?: string | URL;
}

export interface UseRun<T = unknown> {
  readonly view: RunView<T>;
  /** Asks the worker to stop. Where the run has no URL for that, closes the connection. */
  readonly stop: () => Promise<void>;
  readonly answer: (stage: string, value: unknown) => Promise<void>;
}

/**
 * Follows the run at a URL, or none while that is null. A new `url`, `method`, `json` or `body` starts a new
 * run. The other options are read when a run starts, so they need no memo. Unmounting closes the connection.
 */
export function useRun<T = unknown>(url: string | URL | null, options: UseRunOptions<T> = {}): UseRun<T> {
  const request = JSON.stringify([url, options.method, options.json, options.body]);
  const latest = useRef(options);
  const closer = useRef<AbortController>(null);
  // One object for each run, so that an earlier run's view is never shown, even if its URL comes back.
  const run = useMemo(() => ({ idle: viewOf(initialState(options)) }), [request]);
  const [shown, show] = useState<{ run: object; view: RunView<T> }>();

  useEffect(() => {
    latest.current = options;
  });

  useEffect(() => {
    if (url === null) return;
    const { signal } = (closer.current = new AbortController());
    let isCurrent = true;
    const follow = async () => {
      // The idle view comes before the request, so StrictMode's trial mount leaves here without sending one.
      for await (const view of watch(url, { ...latest.current, signal })) {
        if (!isCurrent) return;
        show({ run, view });
      }
    };
    follow().catch((error: unknown) =>
      show(() => {
        throw error; // a wrong call, for the nearest error boundary
      }),
    );
    return () => {
      isCurrent = false;
      closer.current?.abort();
    };
  }, [run]);

  const actions = useMemo(() => {
    const runUrl = () => latest.current.runUrl ?? (/\/events(?:$|[?#])/.test(String(url)) ? url : null);
    return {
      async stop() {
        const target = runUrl();
        return target ? stop(target, latest.current) : closer.current?.abort();
      },
      async answer(stage: string, value: unknown) {
        const target = runUrl();
        if (!target)
          throw new TypeError("To answer, give runUrl: the run's URL on a server that allows control.");
        return answer(target, stage, value, latest.current);
      },
    };
  }, [run]);

  return { view: shown?.run === run ? shown.view : run.idle, ...actions };
}
