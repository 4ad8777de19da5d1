// Talks to the server. Paths are relative, so that the page works under any prefix.

import { setup } from "./dom.js";

const SILENCE_MS = 15000;

/** The server answered, and said no. Any other error means that it was not reached. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const runPath = (id, action) => `runs/${encodeURIComponent(id)}/${action}`;

export const explain = (error) => (error instanceof Refusal ? error.message : "The server could not be reached.");

export const post = (path, body) => ask(path, { method: "POST", body });

/** Gives the answer's JSON, if it has any. A long answer may take its time, as long as it keeps coming. */
export async function ask(path, { method = "GET", body, signal } = {}) {
  const headers = {};
  if (setup.token) headers.authorization = `Bearer ${setup.token}`;
  if (body) headers["content-type"] = "application/json";
  const silence = new AbortController();
  let timer = setTimeout(() => silence.abort(), SILENCE_MS);
  try {
    const signals = [silence.signal, signal].filter(Boolean);
    const response = await fetch(path, { method, body, headers, signal: AbortSignal.any(signals) });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    for (let chunk; reader && !(chunk = await reader.read()).done; text += chunk.value) {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENCE_MS);
    }
    if (response.ok) return text ? JSON.parse(text) : null;
    throw failure(response, text);
  } finally {
    clearTimeout(timer);
  }
}

function failure({ status, headers }, text) {
  if (status === 401 && setup.token) return new Refusal("The server no longer takes this token. Reload.", status);
  const detail = headers.get("content-type")?.includes("json") ? JSON.parse(text).detail : null;
  if (typeof detail === "string") return new Refusal(detail, status);
  return status < 500 ? new Refusal(`The server answered ${status}.`, status) : new Error(); // a proxy's
}
