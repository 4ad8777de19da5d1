/** The way back to a run that is kept in a store: stop it, or answer its question. */

import { isObject, parseJson } from "./json.ts";
import { shorten } from "./text.ts";

export type ControlOptions = Pick<RequestInit, "headers" | "credentials" | "signal">;

/**
 * Asks the run's worker to stop. The run is `cancelled` only once the worker says so, which `watch` shows.
 * `url` is the run's, `/runs/ID`, or that of its events. Rejects with the server's reason if it refuses.
 */
export function stop(url: string | URL, options: ControlOptions = {}): Promise<void> {
  return post(url, "stop", {}, options);
}

/** Answers the question of the stage with this key. Rejects if the value does not fit, or came too late. */
export function answer(
  url: string | URL,
  stage: string,
  value: unknown,
  options: ControlOptions = {},
): Promise<void> {
  return post(url, "answer", { stage, value }, options);
}

async function post(url: string | URL, action: string, body: object, options: ControlOptions): Promise<void> {
  const target = new URL(new Request(url).url); // a Request resolves it against the page
  target.pathname = `${target.pathname.replace(/(?<!\/runs)\/events$|\/$/, "")}/${action}`;
  const headers = new Headers(options.headers);
  headers.set("content-type", "application/json");
  const { credentials, signal } = options;
  // A redirect could take a key in a header to another origin.
  const init = { method: "POST", headers, credentials, signal, redirect: "error" } as const;
  const response = await fetch(target, { ...init, body: JSON.stringify(body) });
  const said = parseJson(await response.text());
  if (response.ok) return;
  const reason = isObject(said) && typeof said.detail === "string" ? ` ${shorten(said.detail, 500)}` : "";
  throw new Error(`The server answered with HTTP ${response.status}.${reason}`);
}
