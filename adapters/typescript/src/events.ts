import type { ErrorCode, Question, RunError, StageStatus, Usage, Warning } from "./view.ts";

export interface Progress {
  readonly type: "progress";
  readonly stage: string;
  readonly status: StageStatus;
  readonly label?: string;
  readonly parent?: string;
  readonly detail?: string;
  readonly completed?: number;
  readonly total?: number;
  readonly kind?: string;
  readonly subject?: string;
  readonly question?: Question;
}

export interface Result {
  readonly type: "result";
  readonly value: unknown;
  /** Another protocol can only send structured output as a string. */
  readonly mayHoldJson?: boolean;
  /** Another protocol's answer has no text. */
  readonly isEmpty?: boolean;
}

/** Any ending without a result: an `error`, a `stop`, or a `result` that cannot be read. */
export interface Halt {
  readonly type: "halt";
  readonly code: ErrorCode;
  readonly message: string;
  readonly remoteCode?: string;
  readonly stage?: string;
}

/** Facts that a kept run carries in a ping, since no event can. With an `error`, it ends the run. */
export interface Note {
  readonly type: "note";
  readonly model?: string;
  readonly sessionId?: string;
  readonly warnings: readonly Warning[];
  readonly textBegun?: string;
  readonly textEnded?: string;
  readonly error?: RunError;
}

export type Payload =
  | Progress
  | { readonly type: "text"; readonly delta: string; readonly reset?: boolean }
  | { readonly type: "usage"; readonly usage: Partial<Usage> }
  | Result
  | Halt
  | Note
  | { readonly type: "lost_data"; readonly message: string }
  | { readonly type: "rejected"; readonly code: "invalid_event" | "unknown_event"; readonly message: string };

/** What a stream sent, validated. */
export type StreamEvent = Payload & {
  readonly id: string | null;
  readonly run: string | null;
  readonly at: number | null;
  /** The bytes that it took, if it came as bytes. */
  readonly size?: number;
};

/** What the reader knows and the stream did not say. These are not counted. */
export type LocalEvent =
  | { readonly type: "end_of_input"; readonly instead?: string }
  | { readonly type: "torn_frame" }
  | { readonly type: "abort"; readonly code: ErrorCode; readonly message: string };

/** What `reduce` takes. Get one from `parseEvent`; its fields are internal. */
export type RunEvent = StreamEvent | LocalEvent;

/** Tells `reduce` that nothing more will come. */
export const END_OF_INPUT: RunEvent = { type: "end_of_input" };

export function isEnding(name: unknown): boolean {
  return name === "result" || name === "error" || name === "stop";
}

export function isEventName(name: unknown): boolean {
  return name === "progress" || name === "text" || name === "usage" || isEnding(name);
}
