/** Reads the view from a state. */

import type { Stage } from "./stages.ts";
import type { RunState } from "./state.ts";
import { type Tree, values } from "./tree.ts";
import type { RunView, StageView } from "./view.ts";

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
      model: state.model,
      session_id: state.sessionId,
    };
  }) as RunView<T>;
}

function drawingOrder(stages: Tree<Stage>, count: number): StageView[] {
  const newestFirst = new Array<StageView>(count);
  for (const { view, index } of values(stages)) newestFirst[count - 1 - index] = view;
  const children = new Map<string | null, StageView[]>();
  for (const stage of newestFirst) {
    if (!children.get(stage.parent)?.push(stage)) children.set(stage.parent, [stage]);
  }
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
