/** Text that arrives in pieces. Engines join strings without copying, so appending is cheap. */
export interface Answer {
  readonly shown: string;
  /** The first half of a surrogate pair whose second half is still to come. */
  readonly held: string;
}

export const NO_ANSWER: Answer = { shown: "", held: "" };

export function append({ shown, held }: Answer, delta: string): Answer {
  const piece = held + delta;
  const end = (piece.charCodeAt(piece.length - 1) & 0xfc00) === 0xd800 ? piece.length - 1 : piece.length;
  return { shown: shown + piece.slice(0, end).toWellFormed(), held: piece.slice(end) };
}

export function settle({ shown, held }: Answer): Answer {
  return { shown: shown + held.toWellFormed(), held: "" };
}

/** The first code points of a text. */
export function cut(text: string, length: number): string {
  return text.length <= length ? text : [...text.slice(0, 2 * length)].slice(0, length).join("");
}

export function shorten(text: string, length: number): string {
  return cut(text, length) === text ? text : `${cut(text, length - 1)}…`;
}
