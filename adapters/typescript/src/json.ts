export type JsonObject = Readonly<Record<string, unknown>>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value of a JSON text, or undefined if it is none. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    const respelled = respellNonFinite(text);
    return respelled === text ? undefined : parseJson(respelled);
  }
}

/** Python servers write NaN and Infinity. Read as a number too large, they spoil a field and not its frame. */
function respellNonFinite(text: string): string {
  let inString = false;
  return text.replace(/\\.|"|(?<![\w.+-])(?:NaN|-?Infinity)(?![\w.])/g, (token) => {
    if (token === '"') inString = !inString;
    return inString || /^["\\]/.test(token) ? token : "1e999";
  });
}

/** A JSON object's numeric id with all its digits, which a number loses past 2 ** 53. */
export function exactId(text: string): unknown {
  try {
    return JSON.parse(respellNonFinite(text), (_, value: unknown, context?: { source?: string }) =>
      context?.source && /^-?\d+$/.test(context.source) ? context.source : value,
    ).id;
  } catch {
    return NaN; // Nested too deep to revive. No id is better than a wrong one.
  }
}

/** A string as it is, and any other value as JSON. Nothing for null, or for what cannot be written. */
export function asText(value: unknown): string {
  if (typeof value === "string") return value.toWellFormed();
  try {
    return value == null ? "" : (JSON.stringify(value) ?? "");
  } catch {
    return "";
  }
}
