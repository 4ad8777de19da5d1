import { type Frame, isKeepAliveName } from "./frame.ts";
import { isObject, type JsonObject, parseJson } from "./json.ts";
import { Layouts } from "./layouts.ts";
import { type Line, LineReader } from "./lines.ts";
import { noteOf } from "./native.ts";
import { SseReader } from "./sse.ts";

/** What a recording holds after the last byte of an input that broke off. */
const ENDED = '{"event":"ping" ,"type":"ping" ,"agent-progress-ended":';

/** A wrapper may set the terminal's title or colours, and write no line end before the stream's next line. */
const ESCAPES = /^(?:\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~])+/;

/** Finds out whether bytes are server-sent events or JSON Lines, and cuts them into frames. */
export class Framer {
  readonly sse = new SseReader();
  /** A frame, or what came before the first, grew too large. Nothing after it is read. */
  hasOverflowed = false;
  /** How a recording says that its input ended: `code`, `message` and `aborted`. */
  recordedEnding: JsonObject | null = null;
  #unfinished: Line | null = null;
  readonly #layouts = new Layouts();
  #framing: "sse" | "lines" | null = null;
  #lines = new LineReader();
  #skipped = 0;
  #unknownJson = { count: 0, last: undefined as unknown };
  readonly #maxSize: number;
  readonly #isKnown: (line: Frame) => boolean;

  /** `isKnown` says whether a line is an event, and so settles on JSON Lines. */
  constructor(maxSize: number, isKnown: (line: Frame) => boolean) {
    this.#maxSize = maxSize;
    this.#isKnown = isKnown;
  }

  /** The input's one line of JSON, if it has held no event. */
  get onlyJson(): unknown {
    return this.#framing === null && this.#unknownJson.count === 1 ? this.#unknownJson.last : undefined;
  }

  *feed(chunk: Uint8Array): Generator<Frame> {
    for (const line of this.#lines.feed(chunk)) {
      if (!this.#fits(line.size)) return;
      if (line.text.includes(ENDED)) this.#unfinished = this.#beforeEnding(line);
      else yield* this.#take(line, false);
    }
    this.#fits(this.#lines.pendingSize + this.#layouts.pendingSize);
  }

  /** The frames that the input ended in. */
  *close(): Generator<Frame> {
    const last = this.#lines.take();
    const line = last.text.includes(ENDED) ? this.#beforeEnding(last) : last.text ? last : this.#unfinished;
    if (this.recordedEnding?.aborted) return;
    if (line?.text) yield* this.#take(line, true);
    const open = this.#layouts.close();
    yield* [...(open ? this.#read(open, true) : []), ...this.sse.close()].filter(isNews);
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

  /** Notes how a recording's input ended, and gives the rest of the marker's line. */
  #beforeEnding(line: Line): Line {
    const start = line.text.indexOf(ENDED);
    const marker = parseJson(line.text.slice(start));
    const ending = isObject(marker) ? marker["agent-progress-ended"] : null;
    this.recordedEnding = isObject(ending) ? ending : null;
    return { ...line, text: line.text.slice(0, start) };
  }

  *#take(line: Line, isLast: boolean): Generator<Frame> {
    if (this.#framing !== "sse") line = { ...line, text: line.text.replace(ESCAPES, "") };
    for (const part of this.#layouts.take(line, this.#framing === null)) {
      yield* this.#read(part, isLast).filter(isNews);
    }
  }

  #read(line: Line, isLast: boolean): Frame[] {
    if (/^(?:(?:data|event|id|retry):|error: ?\{)/.test(line.text)) this.#framing ??= "sse";
    if (this.#framing === "sse") return this.sse.read(line);

    const looksLikeObject = /^[ \t]*\{/.test(line.text);
    const value = looksLikeObject ? parseJson(line.text) : undefined;
    const isTorn = isLast && looksLikeObject && value === undefined;
    const frame = { ...line, name: null, id: null, value, isTorn };
    if (this.#framing === "lines" || this.#isKnown(frame)) {
      this.#framing = "lines";
      return [frame];
    }
    if (looksLikeObject) this.#unknownJson = { count: this.#unknownJson.count + 1, last: value };
    this.#skipped += line.size + 1;
    return [];
  }
}

function isNews(frame: Frame): boolean {
  return !isKeepAlive(frame);
}

function isKeepAlive({ name, text, value, isTorn }: Frame): boolean {
  if (isTorn && !text) return false;
  if (name !== null && name !== "message") return isKeepAliveName(name);
  if (isObject(value)) return isKeepAliveName(value.event) && !noteOf(value);
  return name === null ? /^[ \t\v\f]*$/.test(text) : !text;
}
