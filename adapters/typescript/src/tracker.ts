import { Reading } from "./reading.ts";
import type { RunOptions } from "./state.ts";
import { append, NO_ANSWER } from "./text.ts";
import type { RunView } from "./view.ts";
import { viewOf } from "./viewing.ts";

const encoder = new TextEncoder();

/** Follows one run through input that you read yourself. Bad input never throws: it shows in the view. */
export class Tracker<T = unknown> {
  readonly #reading: Reading<T>;
  /** A string may be cut inside a surrogate pair, whose first half then waits here. */
  #held = "";

  constructor(options: RunOptions<T> = {}) {
    this.#reading = new Reading(options);
  }

  get view(): RunView<T> {
    return viewOf(this.#reading.state);
  }

  /** Takes more of the stream, cut anywhere. */
  feed(chunk: Uint8Array | string): void {
    if (typeof chunk === "string") {
      const { shown, held } = append({ ...NO_ANSWER, held: this.#held }, chunk);
      this.#held = held;
      chunk = encoder.encode(shown);
    }
    this.#reading.feed(chunk);
  }

  /** The input has ended. A run that has no ending is now `incomplete`. */
  close(): void {
    this.#reading.feed(encoder.encode(this.#held));
    this.#reading.close();
  }

  cancel(): void {
    this.#reading.abort("cancelled", "The run was cancelled.");
  }

  /** Fails the run with `local_error`. */
  fail(message: string): void {
    this.#reading.abort("local_error", message);
  }
}
