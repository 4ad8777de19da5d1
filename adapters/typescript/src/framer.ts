import { type Frame, isKeepAliveName } from "./frame.ts";
import { isObject, parseJson } from "./json.ts";
import { type Line, LineReader } from "./lines.ts";
import { SseReader } from "./sse.ts";

/** Finds out whether bytes are server-sent events or JSON Lines, and cuts them into frames. */
export class Framer {
  readonly sse = new SseReader();
  /** A frame, or what came before the first, grew too large. Nothing after it is read. */
  hasOverflowed = false;
  #framing: "sse" | "lines" | null = null;
  #lines = new LineReader();
  #skipped = 0;
  readonly #maxSize: number;
  readonly #isKnown: (line: Frame) => boolean;

  /** `isKnown` says whether a line is an event, and so settles on JSON Lines. */
  constructor(maxSize: number, isKnown: (line: Frame) => boolean) {
    this.#maxSize = maxSize;
    this.#isKnown = isKnown;
  }

  *feed(chunk: Uint8Array): Generator<Frame> {
    for (const line of this.#lines.feed(chunk)) {
      if (!this.#fits(line.size)) return;
      const frame = this.#read(line, false);
      if (frame && !isKeepAlive(frame)) yield frame;
    }
    this.#fits(this.#lines.pendingSize);
  }

  /** The frame that the input ended in, if any. */
  close(): Frame | null {
    const line = this.#lines.take();
    const frame = (line.text ? this.#read(line, true) : null) ?? this.sse.close();
    return frame && !isKeepAlive(frame) ? frame : null;
  }

  /** Throws away what a dropped connection left half sent. */
  reconnect(): void {
    this.#lines = new LineReader();
    this.sse.discard();
  }

  #fits(lineSize: number): boolean {
    const frameSize = lineSize && this.sse.pendingSize + lineSize;
    this.hasOverflowed ||= Math.max(frameSize, this.#skipped) > this.#maxSize;
    return !this.hasOverflowed;
  }

  #read(line: Line, isLast: boolean): Frame | null {
    if (/^(data|event|id|retry):/.test(line.text)) this.#framing ??= "sse";
    if (this.#framing === "sse") return this.sse.read(line);

    const looksLikeObject = /^[ \t]*\{/.test(line.text);
    const value = looksLikeObject ? parseJson(line.text) : undefined;
    const isTorn = isLast && looksLikeObject && value === undefined;
    const frame = { ...line, name: null, id: null, value, isTorn };
    if (this.#framing === "lines" || this.#isKnown(frame)) {
      this.#framing = "lines";
      return frame;
    }
    this.#skipped += line.size + 1;
    return null;
  }
}

function isKeepAlive({ name, text, value, isTorn }: Frame): boolean {
  if (isTorn && !text) return false;
  if (name !== null && name !== "message") return isKeepAliveName(name);
  if (isObject(value)) return isKeepAliveName(value.event);
  return name === null ? /^[ \t\v\f]*$/.test(text) : !text;
}
