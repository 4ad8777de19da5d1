/** The data of the six native events, and what each becomes when it is bad. */

import type { Halt, Note, Payload, Progress } from "./events.ts";
import { asText, isObject, type JsonObject } from "./json.ts";
import { cut, shorten } from "./text.ts";
import { ENDINGS, type ErrorCode, type Question, type RunError, type Warning } from "./view.ts";

interface Kind {
  readonly expected: string;
  readonly accepts: (value: unknown) => boolean;
}

export function isName(value: unknown): value is string {
  return typeof value === "string" && value !== "" && cut(value, 200) === value;
}

function oneOf(...choices: unknown[]): Kind {
  return { expected: `one of ${choices.join(", ")}`, accepts: (value) => choices.includes(value) };
}

const STRING: Kind = { expected: "a string", accepts: (value) => typeof value === "string" };
const NAME: Kind = { expected: "a string of 1 to 200 code points", accepts: isName };
const AMOUNT: Kind = {
  expected: "a finite number, zero or more",
  accepts: (value) => typeof value === "number" && value >= 0 && value < Infinity,
};
const COUNT: Kind = {
  expected: "a whole number, zero or more",
  accepts: (value) => Number.isInteger(value) && (value as number) >= 0 && (value as number) < 2 ** 63,
};

const STOP_MESSAGES = {
  cancelled: "The run was cancelled.",
  needs_input: "The agent is waiting for input.",
  truncated: "A limit cut the answer short.",
};

type Shape = Readonly<Record<"required" | "optional", Record<string, Kind>>>;

const SHAPES = {
  progress: {
    required: { stage: NAME, status: oneOf("pending", "running", "done", "failed", "unfinished") },
    optional: { label: NAME, parent: NAME, detail: STRING, completed: AMOUNT, total: AMOUNT },
  },
  text: { required: { delta: STRING }, optional: { reset: oneOf(true, false) } },
  usage: { required: {}, optional: { input_tokens: COUNT, output_tokens: COUNT, cost_usd: AMOUNT } },
  stop: { required: { reason: oneOf(...Object.keys(STOP_MESSAGES)) }, optional: { message: STRING } },
} satisfies Record<string, Shape>;

/** `where` names the frame in messages. */
export function parsePayload(name: string, data: unknown, where: string): Payload {
  if (name === "result") return { type: "result", value: data };
  if (name === "error") return remoteError(data);
  if (!Object.hasOwn(SHAPES, name)) {
    const message = `${where} has the unknown name ${JSON.stringify(shorten(name, 40))}.`;
    return { type: "rejected", code: "unknown_event", message };
  }
  const fields = pick(data, SHAPES[name as keyof typeof SHAPES]);
  if (typeof fields === "string") return badPayload(name, data, `${where} is invalid: ${fields}.`);

  // The casts below restate what `pick` has checked against the shape.
  if (name === "usage") return { type: "usage", usage: fields };
  if (name === "text") return { type: "text", delta: fields.delta as string, reset: fields.reset === true };
  if (name === "stop") {
    const code = fields.reason as keyof typeof STOP_MESSAGES;
    return { type: "halt", code, message: asText(fields.message) || STOP_MESSAGES[code] };
  }
  if (typeof fields.detail === "string") fields.detail = cut(fields.detail, 2000);
  const { kind, subject, question } = data as JsonObject;
  const newer = { kind: shortLine(kind), subject: shortLine(subject), question: questionIn(question) };
  return { type: "progress", ...fields, ...newer } as Progress;
}

// Fields that are newer than the protocol ignore a value of the wrong shape: producers may use their names.

function shortLine(sent: unknown): string | undefined {
  if (typeof sent !== "string") return undefined;
  return shorten(cut(sent, 2000).replace(/\s+/g, " ").trim(), 200).toWellFormed() || undefined;
}

function questionIn(sent: unknown): Question | undefined {
  if (!isObject(sent) || typeof sent.message !== "string") return undefined;
  const schema = sent.schema ?? {};
  return isObject(schema) ? { message: cut(sent.message.toWellFormed(), 2000), schema } : undefined;
}

export function noteIn(sent: unknown): Note | null {
  if (!isObject(sent)) return null;
  const { warnings = [], error } = sent;
  if (!Array.isArray(warnings) || !warnings.every(isWarning) || !(error == null || isError(error)))
    return null;
  return {
    type: "note",
    model: shortLine(sent.model),
    sessionId: shortLine(sent.session_id),
    textBegun: shortLine(sent.text_begun),
    textEnded: shortLine(sent.text_ended),
    warnings,
    error: error
      ? { code: error.code, message: error.message, remote_code: error.remote_code ?? null }
      : undefined,
  };
}

function isWarning(sent: unknown): sent is Warning {
  return (
    isObject(sent) && STRING.accepts(sent.code) && STRING.accepts(sent.message) && COUNT.accepts(sent.count)
  );
}

function isError(sent: unknown): sent is RunError {
  return isObject(sent) && isErrorCode(sent.code) && STRING.accepts(sent.message);
}

export function isErrorCode(sent: unknown): sent is ErrorCode {
  return typeof sent === "string" && Object.hasOwn(ENDINGS, sent);
}

/** A bad ending still ends the run. Any other bad event is rejected. */
export function badPayload(name: unknown, data: unknown, message: string): Payload {
  if (name === "error") return remoteError(data);
  if (name === "stop") return { type: "halt", code: "no_result", message };
  if (name === "result") return { type: "halt", code: "invalid_result", message };
  return { type: "rejected", code: "invalid_event", message };
}

/** An error is never invalid: whatever can be had of it is kept. */
export function remoteError(data: unknown): Halt {
  const { message, code, stage } = isObject(data) ? data : {};
  const said = typeof message === "string" && message ? asText(message) : shorten(asText(data).trim(), 200);
  return {
    type: "halt",
    code: "remote_error",
    message: said || "The server sent an error with no message.",
    remoteCode: typeof code === "string" || Number.isFinite(code) ? shorten(asText(code), 200) : undefined,
    stage: isName(stage) ? stage.toWellFormed() : undefined,
  };
}

/** What the error replies of APIs, gateways and web frameworks hold. With any other key, it may be a log line. */
const ERROR_REPLY_KEYS = new Set([
  ...["error", "error_type", "error_description", "message", "detail", "title", "type", "object", "code", "param"],
  ...["status", "statusCode", "request_id", "requestId", "user_id", "timestamp", "path", "instance", "success"],
]);

/** The error in an object that is nothing but an error reply. */
export function errorReply(value: unknown): Halt | null {
  if (!isObject(value) || !Object.keys(value).every((key) => ERROR_REPLY_KEYS.has(key))) return null;
  const { error, detail, status } = value;
  if (typeof detail === "string" && !error) {
    const isError = Object.keys(value).length === 1 || (typeof status === "number" && status >= 400);
    return isError ? remoteError({ message: detail, code: status }) : null;
  }
  const holdsError = isObject(error) ? Object.keys(error).length > 0 : typeof error === "string" && error;
  if (!holdsError && value.type !== "error" && value.object !== "error") return null;
  const inner = isObject(error) ? error : value;
  const codes = [inner.code, inner.type, value.code, value.type];
  const code = codes.find((sent) => sent != null && sent !== "" && sent !== "error");
  return remoteError({ message: asText(inner.message || inner.error || inner), code });
}

/** The fields that the shape knows and that are not null, or else what is wrong with the first bad one. */
function pick(data: unknown, { required, optional }: Shape): Record<string, unknown> | string {
  if (!isObject(data)) return "its data must be an object";
  const fields: Record<string, unknown> = {};
  for (const kinds of [required, optional]) {
    for (const [field, { expected, accepts }] of Object.entries(kinds)) {
      const value = data[field];
      if (value == null && kinds === optional) continue;
      if (!accepts(value)) return `${field} must be ${expected}`;
      // The other half of a delta's surrogate pair may be in the next delta.
      fields[field] = typeof value === "string" && field !== "delta" ? value.toWellFormed() : value;
    }
  }
  return fields;
}
