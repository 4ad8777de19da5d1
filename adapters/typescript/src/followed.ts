/** What `useRun` does, in React and in Vue alike. */

import { answer, runsUrl, stop } from "./control.ts";
import { blobsDiffer, partsOf, plainlyDiffer, type RequestParts } from "./request.ts";
import { initialState } from "./state.ts";
import type { RunView } from "./view.ts";
import { viewOf } from "./viewing.ts";
import { views, type WatchOptions } from "./watch.ts";

export interface UseRunOptions<T = unknown> extends Omit<WatchOptions<T>, "signal" | "onOffline"> {
  /** Where to stop and answer the run: `/runs/ID`. By default, `url` if it ends in `/events`. */
  readonly runUrl?: string | URL;
}

export interface RunActions {
  /** Asks the worker to stop. Where the run has no URL for that, closes the connection. */
  readonly stop: () => Promise<void>;
  /** If the run was paused, gives the id of the run that carries on, which is then the one followed. */
  readonly answer: (stage: string | null, value: unknown) => Promise<string | null>;
}

export interface Shown<T> {
  readonly view: RunView<T>;
  readonly offline: boolean;
  /** What a wrong call threw. */
  readonly mistake?: unknown;
}

/** One request, which is sent at most once. Making one has no effect, so a render may throw it away. */
export class FollowedRun<T> implements RunActions {
  shown: Shown<T>;
  /** The latest, since a token in `headers` may be renewed while the run goes on. */
  options: UseRunOptions<T>;
  readonly #url: string | URL | null;
  readonly #body: WatchOptions["body"];
  #request: RequestParts;
  #nextRunUrl: string | undefined;
  #closer: AbortController | undefined;
  #isClosed = false;
  readonly #listeners = new Set<() => void>();

  constructor(url: string | URL | null, options: UseRunOptions<T>) {
    this.shown = { view: viewOf(initialState(options)), offline: false };
    this.options = options;
    this.#url = url && String(url);
    this.#body = options.body;
    this.#request = partsOf(url, options);
  }

  /** Whether this is another request. Where only the bytes of a blob can tell, gives the way to find out. */
  differsFrom(request: RequestParts): boolean | (() => Promise<boolean>) {
    if (plainlyDiffer(this.#request, request)) return true;
    if (!request.some((part, i) => part instanceof Blob && part !== this.#request[i])) return false;
    return async () => {
      const differs = await blobsDiffer(this.#request, request);
      if (!differs) this.#request = request; // so that the same blob is not read again
      return differs;
    };
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  start(): void {
    if (this.#url !== null && !this.#closer) void this.#follow(this.#url, { body: this.#body });
  }

  close(): void {
    this.#isClosed = true;
    this.#closer?.abort();
  }

  readonly stop = async (): Promise<void> => {
    const target = this.#runUrl;
    return target ? stop(target, this.options) : this.#closer?.abort();
  };

  readonly answer = async (stage: string | null, value: unknown): Promise<string | null> => {
    const target = this.#runUrl;
    if (!target)
      throw new TypeError("To answer, give runUrl: the run's URL on a server that allows control.");
    const next = await answer(target, stage, value, this.options);
    if (next !== null && (this.#nextRunUrl = runsUrl(target, next))) {
      void this.#follow(this.#nextRunUrl, { method: "GET", json: undefined, body: null, runId: undefined });
    }
    return next;
  };

  get #runUrl(): string | URL | null {
    const ownUrl = /\/events(?:$|[?#])/.test(String(this.#url)) ? this.#url : null;
    return this.#nextRunUrl ?? this.options.runUrl ?? ownUrl;
  }

  async #follow(url: string | URL, changes: WatchOptions<T>): Promise<void> {
    if (this.#isClosed) return;
    this.#closer?.abort();
    const closer = (this.#closer = new AbortController());
    const show = (news: Partial<Shown<T>>) => {
      if (this.#isClosed || this.#closer !== closer) return;
      this.shown = { ...this.shown, ...news };
      for (const listener of this.#listeners) listener();
    };
    const onOffline = (offline: boolean) => offline !== this.shown.offline && show({ offline });
    onOffline(false);
    try {
      const headers = () => this.options.headers;
      const kept = this.options.runUrl !== undefined;
      const options = { kept, ...this.options, ...changes, signal: closer.signal, onOffline };
      for await (const view of views(url, options, headers)) show({ view });
    } catch (mistake) {
      show({ mistake });
    }
  }
}
