/** The view has the keys of its published JSON, so `JSON.stringify` gives that format. */

import type { Stage } from "./stages.ts";
import type { RunState } from "./state.ts";
import { type Tree, values } from "./tree.ts";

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
}>;

export type Warning = Readonly<{
  code:
    | "invalid_event"
    | "unknown_event"
    | "unknown_stage"
    | "unknown_parent"
    | "missing_id"
    | "id_reused"
    | "unterminated_frame";
  message: string;
  count: number;
}>;

type RunError = Readonly<{ code: ErrorCode; message: string; remote_code: string | null }>;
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
  }>;

const views = new WeakMap<RunState, RunView>();
const stageLists = new WeakMap<object, readonly StageView[]>();
const NO_STAGES: readonly StageView[] = [];

/** What has not changed is the same object as before: the view, its `stages`, and each stage. */
export function viewOf<T>(state: RunState<T>): RunView<T> {
  return cached(views, state, () => {
    const status = state.counts.applied > 0 ? "running" : "idle";
    const { stages } = state;
    return {
      version: 1,
      run_id: state.runId,
      dialect: state.dialect,
      ...(state.outcome ?? { status, ended: false, result: null, validated_by: null, error: null }),
      stages: stages ? cached(stageLists, stages, () => drawingOrder(stages, state.stageCount)) : NO_STAGES,
      text: state.answer.shown,
      usage: state.usage,
      counts: state.counts,
      warnings: state.warnings,
      started_at: state.startedAt,
      ended_at: state.endedAt,
    };
  }) as RunView<T>;
}

function drawingOrder(stages: Tree<Stage>, count: number): StageView[] {
  const newestFirst = new Array<StageView>(count);
  for (const { view, index } of values(stages)) newestFirst[count - 1 - index] = view;
  const children = Map.groupBy(newestFirst, (stage) => stage.parent);
  const ordered: StageView[] = [];
  const waiting = children.get(null) ?? [];
  for (let stage = waiting.pop(); stage; stage = waiting.pop()) {
    ordered.push(stage);
    for (const child of children.get(stage.key) ?? []) waiting.push(child);
  }
  return ordered;
}

function cached<K extends object, V>(cache: WeakMap<K, V>, key: K, make: () => V): V {
  const value = cache.get(key) ?? make();
  cache.set(key, value);
  return value;
}
