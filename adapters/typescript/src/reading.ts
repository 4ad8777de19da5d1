import type { RunEvent } from "./events.ts";
import type { Frame } from "./frame.ts";
import { Framer } from "./framer.ts";
import { type Limits, pastLimit } from "./limits.ts";
import { isMinagent, Minagent } from "./minagent.ts";
import { isNativeLine, readNative } from "./native.ts";
import { isForAnotherRun, reduce } from "./reducer.ts";
import { initialState, type RunOptions, type RunState } from "./state.ts";
import type { ErrorCode } from "./view.ts";

/** Leads bytes through the framer and a dialect to the reducer. `Tracker` and `watch` are its two faces. */
export class Reading<T> {
  state: RunState<T>;
  readonly framer: Framer;
  readonly #initial: RunState<T>;
  #minagent: Minagent | null = null;
  #frames = 0;
  #bytes = 0;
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
    if (this.framer.hasOverflowed) this.#exceed("frameBytes");
  }

  close(): void {
    if (this.state.outcome) return;
    const last = this.framer.close();
    if (last) this.#read(last);
    this.apply({ type: "end_of_input", instead: this.#whatCame() });
  }

  abort(code: ErrorCode, message: string): void {
    this.apply({ type: "abort", code, message });
  }

  apply(event: RunEvent): void {
    this.state = reduce(this.state, event);
  }

  #read(frame: Frame): void {
    if (this.state.dialect === null && isMinagent(frame)) {
      // What was rejected so far was judged by the wrong protocol.
      this.state = { ...this.#initial, dialect: "minagent" };
      this.#minagent = new Minagent();
    }
    if (frame.isTorn && !(this.#minagent && frame.value !== undefined))
      return this.apply({ type: "torn_frame" });

    const where = `Frame ${++this.#frames}`;
    const event = this.#minagent ? this.#minagent.read(frame, where) : readNative(frame, where);
    if (!event || isForAnotherRun(this.state, event)) return;
    this.#bytes += frame.size;
    if (this.#bytes > this.state.rules.limits.runBytes) this.#exceed("runBytes");
    else this.apply(event);
  }

  #exceed(limit: keyof Limits): void {
    this.abort("limit_exceeded", pastLimit(this.state.rules.limits, limit));
  }

  #whatCame(): string {
    if (this.#firstByte === undefined) return "the input is empty";
    if (this.#firstByte === "<".charCodeAt(0)) return "the input looks like an HTML page";
    return "the input holds no event of the native protocol or of minagent";
  }
}
