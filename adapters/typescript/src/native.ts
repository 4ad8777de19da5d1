/** The native protocol: frames and envelopes become events. */

import { isEventName, type Note, type Payload, type RunEvent, type StreamEvent } from "./events.ts";
import { type Frame, whyUnreadable } from "./frame.ts";
import { exactId, isObject, type JsonObject } from "./json.ts";
import { badPayload, errorReply, noteIn, parsePayload } from "./payloads.ts";

/** The event in an envelope such as `{id, event, data}`. Never throws: `reduce` rejects what is bad. */
export function parseEvent(envelope: unknown): RunEvent {
  return fromEnvelope(envelope, null, "The event");
}

export function isNativeLine({ value }: Frame): boolean {
  return isObject(value) && (isEventName(value.event) || noteOf(value) !== null);
}

/** A ping may carry a note, and so may a result that was refused when it first arrived. */
export function noteOf(envelope: JsonObject): Note | null {
  const note = noteIn(envelope["agent-progress"]);
  return note && (note.error || envelope.event === "ping") ? note : null;
}

export function readNative(frame: Frame, where: string): StreamEvent {
  const { text, value } = frame;
  const id = frame.id || null;
  const problem = whyUnreadable(frame);
  const isEnvelope = frame.name === null || frame.name === "message";
  if (isEnvelope && !problem) {
    const isRounded = isObject(value) && Number.isInteger(value.id) && !Number.isSafeInteger(value.id);
    const event = fromEnvelope(isRounded ? { ...value, id: exactId(text) } : value, id, where);
    return { ...event, at: event.at ?? frame.at ?? null };
  }
  const name = isEnvelope ? (isObject(value) ? value.event : null) : frame.name;
  const payload =
    typeof name === "string" && !(problem && isEventName(name))
      ? parsePayload(name, value, where)
      : badPayload(name, text, `${where} is invalid: ${problem}.`);
  return { ...payload, id, run: isEnvelope ? runOf(value) : null, at: frame.at ?? null };
}

function fromEnvelope(value: unknown, frameId: string | null, where: string): StreamEvent {
  const envelope = isObject(value) ? value : {};
  const id = idOf(envelope.id) || frameId;
  const at = Number.isFinite(envelope.at) ? (envelope.at as number) : null;
  return { ...(noteOf(envelope) ?? errorReply(envelope) ?? payloadOf(envelope, where)), id, run: runOf(envelope), at };
}

function payloadOf({ id, event, data, run, at }: JsonObject, where: string): Payload {
  const invalid = (problem: string) => badPayload(event, data, `${where} is invalid: ${problem}.`);
  if (typeof event !== "string") return invalid("it must be an object whose event is a string");
  if (isEventName(event)) {
    if (id != null && idOf(id) === null) return invalid("id must be a string or a whole number");
    if (run != null && typeof run !== "string") return invalid("run must be a string");
    if (at != null && !Number.isFinite(at)) return invalid("at must be a number of seconds");
  }
  return parsePayload(event, data, where);
}

function runOf(envelope: unknown): string | null {
  const { event, run } = isObject(envelope) ? envelope : ({} as JsonObject);
  return typeof event === "string" && typeof run === "string" && run ? run.toWellFormed() : null;
}

function idOf(value: unknown): string | null {
  if (typeof value === "string") return value.toWellFormed();
  return Number.isInteger(value) ? BigInt(value as number).toString() : null;
}
