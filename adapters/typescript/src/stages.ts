/** How stages move: by their own events, and when the run ends. */

import type { Halt, Progress, StreamEvent } from "./events.ts";
import { hasOrder } from "./ids.ts";
import { get, put, type Tree, values } from "./tree.ts";
import type { StageStatus, StageView } from "./view.ts";

export interface Stage {
  readonly view: StageView;
  /** How many stages appeared before this one. */
  readonly index: number;
  /** The last whole-number id that was applied to it. */
  readonly lastId: string | null;
}

const FRESH = {
  status: "pending",
  detail: null,
  completed: null,
  total: null,
  started_at: null,
  ended_at: null,
} as const;

export function newStage(key: string, parent: StageView | undefined, index: number): Stage {
  const place = { parent: parent?.key ?? null, depth: parent ? parent.depth + 1 : 0 };
  const unsaid = { kind: null, subject: null, question: null };
  return { view: { key, label: key, ...place, attempt: 1, ...FRESH, ...unsaid }, index, lastId: null };
}

export function advance({ view, index, lastId }: Stage, event: Progress & StreamEvent): Stage {
  const isRetry = hasEnded(view.status) && !hasEnded(event.status);
  const before = isRetry ? { ...view, ...FRESH, attempt: view.attempt + 1 } : view;
  return {
    view: {
      ...move(before, event.status, event.at),
      label: event.label ?? before.label,
      detail: event.detail ?? before.detail,
      completed: event.completed ?? before.completed,
      total: event.total ?? before.total,
      kind: event.kind ?? before.kind,
      subject: event.subject ?? before.subject,
      question: hasEnded(event.status) ? null : (event.question ?? before.question),
    },
    index,
    lastId: hasOrder(event.id) ? event.id : lastId,
  };
}

/** The stages once the run has ended. None is painted done. */
export function endStages(stages: Tree<Stage>, halt: Halt | null, at: number | null): Tree<Stage> {
  const all = values(stages);
  const failing = new Set<string>();
  let blamed = halt?.code === "remote_error" ? culprit(stages, halt.stage) : undefined;
  if (blamed) failing.add(blamed.key);
  while (blamed?.parent) {
    blamed = get(stages, blamed.parent)?.view;
    if (blamed?.status === "running") failing.add(blamed.key);
  }
  for (const stage of all) {
    const { key, status } = stage.view;
    if (status !== "running" && !failing.has(key)) continue;
    const view = move(stage.view, failing.has(key) ? "failed" : "unfinished", at);
    stages = put(stages, key, { ...stage, view });
  }
  return stages;
}

/** The stage that an error names, or else the only running one that has no running child. */
function culprit(stages: Tree<Stage>, named: string | undefined): StageView | undefined {
  const known = named === undefined ? undefined : get(stages, named);
  if (known) return known.view;
  const running = values(stages).flatMap(({ view }) => (view.status === "running" ? [view] : []));
  const parents = new Set(running.map((stage) => stage.parent));
  const innermost = running.filter((stage) => !parents.has(stage.key));
  return innermost.length === 1 ? innermost[0] : undefined;
}

function move(stage: StageView, status: StageStatus, at: number | null): StageView {
  if (status === stage.status || status === "pending") return stage;
  return status === "running"
    ? { ...stage, status, started_at: at }
    : { ...stage, status, question: null, ended_at: at ?? stage.ended_at };
}

function hasEnded(status: StageStatus): boolean {
  return status !== "pending" && status !== "running";
}
