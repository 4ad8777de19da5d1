// Talks to the server. Paths are relative, so that a proxy can put the page under a prefix.

import { setup } from "./dom.js";

const token = new URLSearchParams(location.search).get("token");
const SILENCE_MS = setup.ping_seconds * 2500;

/** The server said no, and asking again would not help. */
export class Refusal extends Error {}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export async function ask(path, { method = "GET", signal = AbortSignal.timeout(SILENCE_MS) } = {}) {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { method, signal, headers });
  if (response.ok) return response;
  const { detail = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  throw response.status < 500 ? new Refusal(detail) : new Error(detail);
}

/** A stream's messages, until it is aborted or refused. Each lost connection gives a null, and is made anew. */
export async function* reconnecting(path, signal) {
  for (let tries = 0; !signal.aborted; tries++) {
    try {
      for await (const message of messages(path, signal)) {
        if (signal.aborted) return;
        tries = 0;
        yield message;
      }
    } catch (error) {
      if (error instanceof Refusal && !signal.aborted) throw error;
    }
    if (signal.aborted) return;
    yield null;
    await pause(Math.min(250 * 2 ** tries, 5000));
  }
}

/** `EventSource` would hide a refusal's cause and the pings, without which a dead connection looks alive. */
async function* messages(path, signal) {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  let silence = setTimeout(hangUp, SILENCE_MS);
  try {
    const response = await ask(path, { signal: AbortSignal.any([signal, connection.signal]) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(silence);
      silence = setTimeout(hangUp, SILENCE_MS);
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
    }
  } finally {
    clearTimeout(silence);
    hangUp();
  }
}
