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

export function validate<T>(
  event: Result,
  validator: Validator<T> | null,
): { value: T } | { problem: string } {
  const outcome = check(event.value, validator);
  if ("value" in outcome || !event.mayHoldJson || typeof event.value !== "string") return outcome;
  const structured = parseJson(event.value);
  return structured === undefined ? outcome : check(structured, validator);
}

function check<T>(sent: unknown, validator: Validator<T> | null): { value: T } | { problem: string } {
  try {
    if (sent == null) return { problem: "it is null" };
    const json = cleanCopy(sent, []);
    if (!validator) return { value: json as T };

    // A predicate or an async function says no without throwing, which must not pass for a yes.
    const value = validator.parse(json);
    if (value instanceof Promise) {
      value.catch(() => {});
      return { problem: `the validator ${validator.name} is async, so it cannot be used` };
    }
    const isVerdict = value == null || (typeof value === "boolean" && typeof json !== "boolean");
    return isVerdict
      ? { problem: `the validator ${validator.name} returned ${value}, not the result` }
      : { value };
  } catch (error) {
    return { problem: shorten(describe(error), 500) };
  }
}

function cleanCopy(value: unknown, path: (string | number)[]): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (value === null || typeof value === "boolean" || Number.isFinite(value)) return value;
  if (typeof value !== "object") throw new Error(at(path, "NaN, Infinity and the like are not JSON"));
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
