/** The way back to a run that is kept in a store: stop it, or answer its question. */

import { isObject, parseJson } from "./json.ts";
import { shorten } from "./text.ts";
import type { Question } from "./view.ts";

export type ControlOptions = Pick<RequestInit, "headers" | "credentials" | "signal">;

/**
 * Asks the run's worker to stop. The run is `cancelled` only once the worker says so, which `watch` shows.
 * `url` is the run's, `/runs/ID`, or that of its events. Rejects with the server's reason if it refuses.
 */
export async function stop(url: string | URL, options: ControlOptions = {}): Promise<void> {
  await send(url, "stop", options, {});
}

/**
 * Answers the question of the stage with this key, or with null, the run's only one. Gives the id of the run
 * that carries on if this one was paused. Rejects if the value does not fit, or another answer came first.
 */
export async function answer(
  url: string | URL,
  stage: string | null,
  value: unknown,
  options: ControlOptions = {},
): Promise<string | null> {
  const said = await send(url, "answer", options, { stage, value });
  return isObject(said) && typeof said.run_id === "string" ? said.run_id : null;
}

/** What a view cannot tell: a paused run's question, and the answers and stop that are under way. */
export interface Questions {
  /** By the key of the stage that asks. */
  readonly questions: Readonly<Record<string, Question>>;
  readonly answered: readonly string[];
  readonly stopping: boolean;
  /** The id of the run that carries on, once a paused run has its answer. */
  readonly next_run: string | null;
}

export async function questions(url: string | URL, options: ControlOptions = {}): Promise<Questions> {
  return (await send(url, "questions", options)) as Questions;
}

/** The URL of the events of another run on the same server, if `url` is of the form `/runs/ID`. */
export function runsUrl(url: string | URL, runId: string): string | undefined {
  const target = ofTheRun(url);
  const base = /^(.*\/runs\/).+/.exec(target.pathname)?.[1];
  target.pathname = `${base}${encodeURIComponent(runId)}/events`;
  return base && target.href;
}

function ofTheRun(url: string | URL): URL {
  const target = new URL(new Request(url).url); // a Request resolves it against the page
  target.pathname = target.pathname.replace(/(?<!\/runs)\/events$|\/$/, "");
  return target;
}

async function send(
  url: string | URL,
  action: string,
  options: ControlOptions,
  body?: object,
): Promise<unknown> {
  const target = ofTheRun(url);
  target.pathname = `${target.pathname.replace(/\/$/, "")}/${action}`;
  const headers = new Headers(options.headers);
  if (body) headers.set("content-type", "application/json");
  const { credentials, signal } = options;
  // A redirect could take a key in a header to another origin.
  const init = { method: body ? "POST" : "GET", headers, credentials, signal, redirect: "error" } as const;
  const response = await fetch(target, { ...init, body: JSON.stringify(body) });
  const said = parseJson(await response.text());
  if (response.ok) return said;
  const reason = isObject(said) && typeof said.detail === "string" ? ` ${shorten(said.detail, 500)}` : "";
  throw new Error(`The server answered with HTTP ${response.status}.${reason}`);
}
