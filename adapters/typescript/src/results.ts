import type { Result } from "./events.ts";
import { isObject, parseJson } from "./json.ts";
import { shorten } from "./text.ts";

/** Your check of the result. The run succeeds only if it passes. */
export interface Validator<T> {
  /** Becomes the view's `validated_by`. */
  readonly name: string;
  /** Returns the result as the view should hold it, or throws. It must not be async. */
  readonly parse: (value: unknown) => T;
}

const MAX_LEVELS = 128;

type Checked<T> = { value: T } | { problem: string };

export function validate<T>({ value, mayHoldJson }: Result, validator: Validator<T> | null): Checked<T> {
  const checked = check(value, validator);
  if ("value" in checked || !mayHoldJson || typeof value !== "string") return checked;
  const structured = parseJson(value);
  return structured === undefined ? checked : check(structured, validator);
}

function check<T>(sent: unknown, validator: Validator<T> | null): Checked<T> {
  try {
    if (sent == null) throw new Error("it is null");
    const json = cleanCopy(sent, []);
    return { value: validator ? parseWith(validator, json) : (json as T) };
  } catch (error) {
    return { problem: `The result is invalid: ${shorten(describe(error), 500)}` };
  }
}

/** A predicate or an async function says no without throwing, which must not pass for a yes. */
function parseWith<T>(validator: Validator<T>, json: unknown): T {
  const value = validator.parse(json);
  if (value instanceof Promise) {
    value.catch(() => {});
    throw new Error(`the validator ${validator.name} is async, so it cannot be used`);
  }
  if (value == null || value === false || (value === true && json !== true)) {
    throw new Error(`the validator ${validator.name} returned ${value}, not the result`);
  }
  return value;
}

function cleanCopy(value: unknown, path: (string | number)[]): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (value === null || typeof value === "boolean" || Number.isFinite(value)) return value;
  if (!Array.isArray(value) && !isPlain(value)) {
    throw new Error(at(path, typeof value === "number" ? "NaN and Infinity are not JSON" : "it is not JSON"));
  }
  if (path.length >= MAX_LEVELS) throw new Error(`it has over ${MAX_LEVELS} levels`);
  const copy = (item: unknown, key: string | number) => {
    path.push(key);
    const clean = cleanCopy(item, path);
    path.pop();
    return clean;
  };
  if (Array.isArray(value)) return value.map(copy);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key.toWellFormed(), copy(item, key)]),
  );
}

function isPlain(value: unknown): value is object {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/** Zod and its kind throw a list of `issues`, of which the first is enough. */
function describe(error: unknown): string {
  if (!isObject(error)) return String(error);
  const issue: unknown = Array.isArray(error.issues) ? error.issues[0] : null;
  const { path, message } = isObject(issue) ? issue : error;
  const steps = Array.isArray(path) ? path.map((step: unknown) => (isObject(step) ? step.key : step)) : [];
  return at(steps, typeof message === "string" ? message : "the validator refused it");
}

function at(path: unknown[], problem: string): string {
  return (path.length > 0 ? `${path.map(String).join(".")}: ${problem}` : problem).toWellFormed();
}
