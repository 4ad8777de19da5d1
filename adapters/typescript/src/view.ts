/** The view has the keys of its published JSON, so `JSON.stringify` gives that format. */

/** The status that each error code gives. */
export const ENDINGS = {
  remote_error: "failed",
  invalid_result: "failed",
  protocol_error: "failed",
  limit_exceeded: "failed",
  http_status: "failed",
  connection: "failed",
  local_error: "failed",
  no_result: "incomplete",
  no_events: "incomplete",
  truncated: "incomplete",
  lost_data: "incomplete",
  timeout: "incomplete",
  needs_input: "needs_input",
  cancelled: "cancelled",
} as const;

export type ErrorCode = keyof typeof ENDINGS;
export type StageStatus = "pending" | "running" | "done" | "failed" | "unfinished";
export type Usage = Readonly<Record<"input_tokens" | "output_tokens" | "cost_usd", number | null>>;
export type Counts = Readonly<Record<"applied" | "duplicate" | "stale" | "rejected", number>>;

/** The answer must satisfy `schema`, a JSON Schema. */
export type Question = Readonly<{ message: string; schema: Readonly<Record<string, unknown>> }>;

export type StageView = Readonly<{
  key: string;
  label: string;
  status: StageStatus;
  parent: string | null;
  depth: number;
  attempt: number;
  detail: string | null;
  completed: number | null;
  total: number | null;
  started_at: number | null;
  ended_at: number | null;
  /** `tool`, `agent`, `model`, `plan`, `retry`, `question`, or a producer's own word. */
  kind: string | null;
  /** What the stage acts on, in one short line. */
  subject: string | null;
  /** Set while the stage waits for an answer. */
  question: Question | null;
}>;

export type Warning = Readonly<{
  code:
    | "invalid_event"
    | "unknown_event"
    | "unknown_stage"
    | "unknown_parent"
    | "missing_id"
    | "id_reused"
    | "unterminated_frame"
    | "empty_result"
    | (string & {}); // a kept run may carry any dialect's
  message: string;
  count: number;
}>;

export type RunError = Readonly<{ code: ErrorCode; message: string; remote_code: string | null }>;
type Open = Readonly<{
  status: "idle" | "running";
  ended: false;
  result: null;
  validated_by: null;
  error: null;
}>;

export type Outcome<T> = Readonly<
  | { status: "succeeded"; ended: true; result: T; validated_by: string; error: null }
  | { status: (typeof ENDINGS)[ErrorCode]; ended: true; result: null; validated_by: null; error: RunError }
>;

/** One run at one moment. `result` has the type `T` only where you have checked for `succeeded`. */
export type RunView<T = unknown> = (Open | Outcome<T>) &
  Readonly<{
    version: 1;
    run_id: string | null;
    dialect: "native" | "minagent" | null;
    /** In drawing order: each stage is followed by its children. */
    stages: readonly StageView[];
    /** Exactly as sent. Show it as text, never as HTML. */
    text: string;
    usage: Usage | null;
    counts: Counts;
    warnings: readonly Warning[];
    started_at: number | null;
    ended_at: number | null;
    model: string | null;
    session_id: string | null;
  }>;
