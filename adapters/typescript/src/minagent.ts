/** minagent's frames as native events. */

import type { Payload, StreamEvent } from "./events.ts";
import { type Frame, whyUnreadable } from "./frame.ts";
import { asText, isObject, type JsonObject } from "./json.ts";
import { remoteError } from "./payloads.ts";
import { shorten } from "./text.ts";

const TELLING_FIELDS = new Map<unknown, string>([
  ["token", "text"],
  ["tool_call", "name"],
  ["tool_result", "result"],
  ["step", "kind"],
  ["final", "content"],
  ["error", "detail"],
]);

export function hasMinagentName(frame: Frame): boolean {
  return TELLING_FIELDS.has(unwrap(frame).name);
}

export function isMinagent(frame: Frame): boolean {
  const { name, data } = unwrap(frame);
  const field = TELLING_FIELDS.get(name);
  return frame.isUtf8 && field !== undefined && isObject(data) && field in data && !("message" in data);
}

export class Minagent {
  #lastId = 0;
  #text = "";
  #needsGap = false;
  #firstLoss: string | null = null;
  readonly #keys = new Set<string>();
  /** The stage's key for each call that has no result yet. */
  readonly #openCalls = new Map<string, string>();

  /** Null for a frame that says nothing about the run. */
  read(frame: Frame, where: string): StreamEvent | null {
    const payload = this.#translate(frame, where);
    return payload && { ...payload, id: String(++this.#lastId), run: null, at: null };
  }

  #translate(frame: Frame, where: string): Payload | null {
    const { name, data } = unwrap(frame);
    const problem = whyUnreadable(frame);
    if (name === "error") return problem ? remoteError(frame.text) : failure(data);
    const isBareError = name == null && !problem && isObject(frame.value) && frame.value.error;
    if (frame.name === null && isBareError) return failure(frame.value); // from a gateway in between
    const isGarbledLine = frame.name === null && problem !== null;
    if (!TELLING_FIELDS.has(name) && !isGarbledLine) return null;

    const payload = problem ? undefined : this.#payloadOf(name, isObject(data) ? data : {});
    if (payload !== undefined) return payload;
    const message = `${where} is invalid: ${problem ?? "a field is missing or has the wrong type"}.`;
    const isLogLine = frame.name === null && !frame.text.trimStart().startsWith("{");
    if (!isLogLine) this.#firstLoss ??= message;
    return { type: "rejected", code: "invalid_event", message };
  }

  /** Undefined for data of the wrong shape. */
  #payloadOf(name: unknown, data: JsonObject): Payload | null | undefined {
    if (name === "step") return null;
    if (name === "token" && typeof data.text === "string") return this.#token(data.text);
    if (name === "tool_call" && "id" in data && "name" in data) return this.#call(data, "running");
    if (name === "tool_result" && "id" in data) return this.#call(data, "done");
    if (name === "final" && "content" in data) return this.#final(data.content);
    return undefined;
  }

  #token(text: string): Payload | null {
    if (!text) return null;
    const delta = this.#needsGap && this.#text ? `\n\n${text}` : text;
    this.#needsGap = false;
    this.#text += delta;
    return { type: "text", delta };
  }

  #call(data: JsonObject, status: "running" | "done"): Payload {
    const id = asText(data.id);
    const stage = this.#openCalls.get(id) ?? this.#newKey(id);
    if (status === "done") this.#openCalls.delete(id);
    else {
      this.#openCalls.set(id, stage);
      this.#needsGap = true;
    }
    const label = shorten(asText(data.name).trim(), 200) || undefined;
    return { type: "progress", stage, status, label, kind: "tool" };
  }

  #newKey(id: string): string {
    const stem = shorten(id.trim(), 180) || "call";
    let key = stem === id ? id : null;
    for (let n = this.#keys.size + 1; key === null || this.#keys.has(key); n++) key = `${stem}#${n}`;
    this.#keys.add(key);
    return key;
  }

  #final(content: unknown): Payload {
    if (content === null && this.#firstLoss) {
      return { type: "lost_data", message: `The text may have a gap. ${this.#firstLoss}` };
    }
    const value = content ?? this.#text;
    return { type: "result", value, mayHoldJson: true, isEmpty: typeof value === "string" && !value.trim() };
  }
}

function failure(data: unknown): Payload {
  if (!isObject(data)) return remoteError(data);
  if (!("detail" in data)) return remoteError(data.error && !data.message ? data.error : data);
  return remoteError(asText(data.detail) ? { message: asText(data.detail) } : null);
}

function unwrap({ name, value }: Frame): { name: unknown; data: unknown } {
  return name === null && isObject(value) ? { name: value.event, data: value.data } : { name, data: value };
}
