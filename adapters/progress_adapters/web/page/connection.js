// Talks to the server. Paths are relative, so that the page works under any prefix.

import { setup } from "./dom.js";
import { canSay, misfitWords, say, translated } from "./words.js";

const SILENCE_MS = 15000;
const CODES = { 401: "signed_out", 403: "forbidden", 404: "not_found" };

/** The server answered, and said no. Any other error means that it was not reached. */
export class Refusal extends Error {
  constructor(status, { detail, code = CODES[status], field }) {
    super(detail);
    Object.assign(this, { status, code, field });
  }
}

/** A browser would resolve the id "." or "..", so the server takes those with a "~" before them. */
export const runPath = (id, action) => `page/runs/${encodeURIComponent(id).replace(/^~*\.\.?$/, "~$&")}/${action}`;

export function explain(error, ifUnreached = "refused.unreached") {
  if (!(error instanceof Refusal)) return say(ifUnreached);
  const detail = (error.code === "invalid_answer" ? misfitWords : translated)(error.message);
  return say([`refused.${error.code}`, `wrong.${error.code}`].find(canSay) ?? "refused.other", detail);
}

export const post = (path, body) => ask(path, { method: "POST", body: body && JSON.stringify(body) });

/** Gives the answer's JSON, if it has any. A long answer may take its time, as long as it keeps coming. */
export async function ask(path, { method = "GET", query = {}, body, signal } = {}) {
  const headers = {};
  if (setup.token) headers.authorization = `Bearer ${setup.token}`;
  if (body) headers["content-type"] = "application/json";
  const address = `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null))}`;
  const silence = new AbortController();
  let timer = setTimeout(() => silence.abort(), SILENCE_MS);
  try {
    const signals = AbortSignal.any([silence.signal, signal].filter(Boolean));
    const response = await fetch(address.replace(/\?$/, ""), { method, body, headers, signal: signals, redirect: "manual" });
    if (response.type === "opaqueredirect") throw new Refusal(401, {}); // to an app's page for signing in
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    for (let chunk; reader && !(chunk = await reader.read()).done; text += chunk.value) {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENCE_MS);
    }
    if (response.ok) return text ? JSON.parse(text.replace(/^data: /, "")) : null; // a held request is one event
    throw failure(response, text);
  } finally {
    clearTimeout(timer);
  }
}

function failure({ status, headers }, text) {
  const said = headers.get("content-type")?.includes("json") ? JSON.parse(text) : null;
  if (typeof said?.detail === "string") return new Refusal(status, said);
  return status <= 500 ? new Refusal(status, { detail: `HTTP ${status}` }) : new Error(); // a proxy's
}

/** Ends early if the signal is aborted. */
export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const timer = setTimeout(resolve, milliseconds);
    signal?.addEventListener("abort", () => resolve(clearTimeout(timer)), { once: true });
  });
}

/**
 * Calls `hold` if this tab may keep a request open, and gives null otherwise. A browser has six connections for a
 * host, so the tabs share three: two for those in sight, and one for those that are hidden.
 */
export async function withConnection(hold) {
  if (!navigator.locks) return document.hasFocus() ? hold() : null; // plain HTTP to another host has no locks
  for (const name of document.hidden ? ["hidden"] : ["first", "second"]) {
    const held = await navigator.locks.request(`agent-progress ${name}`, { ifAvailable: true }, (lock) => lock && hold());
    if (held) return held;
  }
  return null;
}
