import type { RunEvent } from "./events.ts";
import { type Frame, whyUnreadable } from "./frame.ts";
import { Framer } from "./framer.ts";
import { asText } from "./json.ts";
import { pastLimit } from "./limits.ts";
import { hasMinagentName, isMinagent, Minagent } from "./minagent.ts";
import { isNativeLine, readNative } from "./native.ts";
import { errorReply, isErrorCode } from "./payloads.ts";
import { reduce } from "./reducer.ts";
import { initialState, type RunOptions, type RunState } from "./state.ts";
import type { ErrorCode } from "./view.ts";

/** Leads bytes through the framer and a dialect to the reducer. `Tracker` and `watch` are its two faces. */
export class Reading<T> {
  state: RunState<T>;
  readonly framer: Framer;
  readonly #initial: RunState<T>;
  #minagent: Minagent | null = null;
  /** Frames that have minagent's names but did not prove that it is speaking. */
  readonly #undecided: [frame: Frame, where: string][] = [];
  #frames = 0;
  /** Frames that give no event add their bytes to the next that does. */
  #unbilledBytes = 0;
  /** The first byte that is not white space, to say what came in place of events. */
  #firstByte: number | undefined;

  constructor(options: RunOptions<T>) {
    this.state = this.#initial = initialState(options);
    const { frameBytes } = this.state.rules.limits;
    this.framer = new Framer(frameBytes, (line) => isNativeLine(line) || isMinagent(line));
  }

  feed(chunk: Uint8Array): void {
    if (this.state.outcome) return;
    this.#firstByte ??= chunk.find((byte) => byte > 0x20);
    for (const frame of this.framer.feed(chunk)) {
      this.#read(frame);
      if (this.state.outcome) return;
    }
    if (this.framer.hasOverflowed) {
      this.abort("limit_exceeded", pastLimit(this.state.rules.limits, "frameBytes"));
    }
  }

  close(): void {
    if (this.state.outcome) return;
    for (const frame of this.framer.close()) this.#read(frame);
    const reply = errorReply(this.framer.onlyJson);
    if (reply) this.#apply({ ...reply, id: "1", run: null, at: null });
    const { code, message } = this.framer.recordedEnding ?? {};
    if (isErrorCode(code)) this.abort(code, asText(message) || `The run ended: ${code}.`);
    this.#apply({ type: "end_of_input", instead: this.#whatCame() });
  }

  abort(code: ErrorCode, message: string): void {
    this.#apply({ type: "abort", code, message });
  }

  #read(frame: Frame, where = `Frame ${++this.#frames}`): void {
    if (this.state.dialect === null && hasMinagentName(frame)) {
      if (isMinagent(frame)) this.#restartAsMinagent();
      else this.#undecided.push([frame, where]);
    }

    const isWholeEnough = this.#minagent && (!whyUnreadable(frame) || frame.text === "[DONE]");
    if (frame.isTorn && !isWholeEnough) return this.#apply({ type: "torn_frame" });

    const event = this.#minagent ? this.#minagent.read(frame, where) : readNative(frame, where);
    this.#unbilledBytes += frame.size;
    if (!event) return;
    this.#apply({ ...event, size: this.#unbilledBytes });
    this.#unbilledBytes = 0;
  }

  /** What came so far was judged by the wrong protocol. A damaged first token must still count as lost. */
  #restartAsMinagent(): void {
    this.state = { ...this.#initial, dialect: "minagent" };
    this.#minagent = new Minagent();
    for (const [frame, where] of this.#undecided.splice(0)) this.#read(frame, where);
  }

  #apply(event: RunEvent): void {
    this.state = reduce(this.state, event);
  }

  #whatCame(): string {
    if (this.#firstByte === undefined) return "the input is empty";
    if (this.#firstByte === "<".charCodeAt(0)) return "the input looks like an HTML page";
    return "the input holds no event of the native protocol or of minagent";
  }
}
