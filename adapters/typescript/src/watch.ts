import { Connection } from "./connection.ts";
import { Reading } from "./reading.ts";
import type { RunOptions } from "./state.ts";
import type { RunView } from "./view.ts";
import { viewOf } from "./viewing.ts";

export interface WatchOptions<T = unknown>
  extends RunOptions<T>, Pick<RequestInit, "method" | "headers" | "body" | "credentials" | "signal"> {
  /** A body to send as JSON. With a body, the method is POST by default. */
  readonly json?: unknown;
  /** How long the server may send no byte at all. After that, the connection counts as dropped. */
  readonly idleTimeoutMs?: number;
  /** Says that the run is a store's before the URL or the server does. Its GET is retried without end. */
  readonly kept?: boolean;
  /** Called with true when the server is out of reach and is being tried again, and with false after that. */
  readonly onOffline?: (offline: boolean) => void;
}

const MAX_FRUITLESS_TRIES = 5;
const FIRST_RETRY_MS = 500;
const MAX_BACKOFF_MS = 30_000;
const MAX_KEPT_BACKOFF_MS = 5000;
const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * The views of the run at a URL: an idle one at once, then one for each chunk that changes it. The last
 * has ended, whatever happened. Only a wrong call throws. Leaving the loop closes the connection.
 */
export function watch<T = unknown>(
  url: string | URL,
  options: WatchOptions<T> = {},
): AsyncGenerator<RunView<T>, void, void> {
  return views(url, options, () => options.headers);
}

/** `watch`, with the headers as they are at each try. */
export async function* views<T>(
  url: string | URL,
  options: WatchOptions<T>,
  headers: () => HeadersInit | undefined,
): AsyncGenerator<RunView<T>, void, void> {
  const { idleTimeoutMs } = options;
  if (idleTimeoutMs !== undefined && !(idleTimeoutMs > 0 && idleTimeoutMs <= MAX_TIMER_MS)) {
    throw new TypeError(`idleTimeoutMs must be above 0 and at most ${MAX_TIMER_MS}.`);
  }
  const request = toRequest(url, options);
  const again = () => toRequest(request.url, { ...options, headers: headers() });
  const reading = new Reading(options);
  let shown = reading.state;
  yield viewOf(shown);
  for await (const chunk of chunks(request, again, reading, options)) {
    reading.feed(chunk);
    if (reading.state.outcome) break;
    if (reading.state !== shown) yield viewOf((shown = reading.state));
  }
  reading.close();
  yield viewOf(reading.state);
}

function toRequest(url: string | URL, options: WatchOptions): Request {
  const { json, credentials } = options;
  if (json !== undefined && options.body != null) throw new TypeError("Give json or body, not both.");
  const body = json === undefined ? options.body : JSON.stringify(json);
  const method = options.method ?? (body == null ? "GET" : "POST");
  const headers = new Headers(options.headers);
  // A redirect would send a POST twice, or take a key in a header to another origin.
  const redirect = method.toUpperCase() === "GET" && [...headers].length === 0 ? "follow" : "manual";
  if (!headers.has("accept")) headers.set("accept", "text/event-stream, application/x-ndjson, */*");
  if (json !== undefined && !headers.has("content-type")) headers.set("content-type", "application/json");
  const forStreams = { duplex: "half" }; // which the types of browsers lack
  return new Request(url, { method, headers, body, credentials, redirect, cache: "no-store", ...forStreams });
}

/** The bytes of one connection after another. Where these cannot tell how the run ended, it ends the run. */
async function* chunks(
  request: Request,
  again: () => Request,
  reading: Reading<unknown>,
  options: WatchOptions,
) {
  const { signal, idleTimeoutMs, onOffline } = options;
  const { sse } = reading.framer;
  const resumedFrom = new Set<string>();
  const looksKept = options.kept || /\/runs\/.+\/events$/.test(new URL(request.url).pathname);
  let isKept = request.method === "GET" && looksKept;
  let [wasReached, isOffline, fruitless] = [false, false, 0];
  const setOffline = (offline: boolean) => isOffline !== offline && onOffline?.((isOffline = offline));
  try {
    for (;;) {
      const { applied } = reading.state.counts;
      const connection = new Connection(signal, idleTimeoutMs, isKept);
      // A torn frame stays until other bytes come: if none do, the stream ended in it.
      let followsDrop = wasReached;
      for await (const chunk of connection.read(request, wasReached)) {
        setOffline(false);
        if (!chunk.length) continue;
        if (followsDrop) reading.framer.reconnect();
        followsDrop = false;
        yield chunk;
      }
      const { status, wasAccepted, wasSilent } = connection;
      wasReached ||= wasAccepted;
      // A relay always sends an id. A whole reply without one is some other server's stream or page.
      isKept = connection.isKept && !(wasAccepted && !wasSilent && !connection.cause && !sse.lastEventId);
      if (signal?.aborted) return stop(reading, signal);
      if (!wasReached && !wasSilent && (!isKept || isFinal(status))) return refuse(reading, connection);

      const isNew = reading.state.counts.applied > applied || !resumedFrom.has(sse.lastEventId);
      fruitless = isNew ? 0 : fruitless + 1;
      // minagent's events are numbered here, so a replay of them could not be told from news.
      const canResume = request.method === "GET" && sse.lastEventId && reading.state.dialect !== "minagent";
      if (isFinal(status) || !(isKept || (canResume && fruitless < MAX_FRUITLESS_TRIES))) {
        if (wasSilent) reading.abort("timeout", `The server sent nothing for ${idleTimeoutMs} ms.`);
        else if (isKept && status !== 204)
          reading.abort("no_result", `HTTP ${status} hides the rest of the run.`);
        return;
      }
      if (!wasAccepted || wasSilent) setOffline(true);
      resumedFrom.add(sse.lastEventId);
      const longestMs = isKept ? MAX_KEPT_BACKOFF_MS : MAX_BACKOFF_MS;
      await sleep(retryDelay(sse.retryMs ?? FIRST_RETRY_MS, fruitless, longestMs), signal);
      request = resuming(again(), sse.lastEventId);
    }
  } finally {
    setOffline(false);
  }
}

function resuming(request: Request, lastEventId: string): Request {
  // A header holds bytes, one to a character.
  const bytes = Array.from(new TextEncoder().encode(lastEventId), (byte) => String.fromCharCode(byte));
  if (lastEventId) request.headers.set("last-event-id", bytes.join(""));
  return request;
}

/** Whether the server has said that asking again is no use. */
function isFinal(status: number | null): boolean {
  return status !== null && status !== 200 && status !== 408 && status !== 429 && status < 500;
}

function refuse(reading: Reading<unknown>, { status, cause }: Connection): void {
  if (status === null) return reading.abort("connection", `No answer came from the server: ${cause}`);
  // The body is left out, since an error page may echo the request's credentials. Browsers hide a redirect as 0.
  const message =
    status < 400
      ? "The server redirects, which only a GET without headers follows. Use the final URL."
      : `The server answered with HTTP ${status}.`;
  reading.abort("http_status", message);
}

function stop(reading: Reading<unknown>, { reason }: AbortSignal): void {
  if (reason?.name === "TimeoutError") reading.abort("timeout", "The time allowed for the run is up.");
  else reading.abort("cancelled", "The run was cancelled.");
}

/** Backs off, but never asks sooner than the server wishes. */
function retryDelay(retryMs: number, fruitless: number, longestMs: number): number {
  return Math.min(Math.max(retryMs, Math.min((retryMs || 1) * 2 ** fruitless, longestMs)), MAX_TIMER_MS);
}

function sleep(ms: number, signal?: AbortSignal | null): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}
