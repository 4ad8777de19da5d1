import { NO_IDS, type SeenIds } from "./ids.ts";
import { type Limits, withDefaults } from "./limits.ts";
import { isName } from "./payloads.ts";
import type { Validator } from "./results.ts";
import { newStage, type Stage } from "./stages.ts";
import { type Answer, NO_ANSWER } from "./text.ts";
import { put, type Tree } from "./tree.ts";
import type { Counts, Outcome, RunView, Usage, Warning } from "./view.ts";

export interface RunOptions<T = unknown> {
  /** Checks the result, and gives it its type. */
  readonly validator?: Validator<T>;
  /** Shown as pending from the start. Any other top-level stage is rejected. */
  readonly stages?: readonly string[];
  /** A run with any warning cannot succeed. */
  readonly strict?: boolean;
  /** Codes of warnings that `strict` lets pass. */
  readonly allow?: readonly string[];
  readonly limits?: Partial<Limits>;
  /** Events that name another run are ignored. By default, the first run that is named. */
  readonly runId?: string;
}

/** All that is known of a run. Its fields are internal: read it with `viewOf`. */
export interface RunState<T = unknown> {
  readonly rules: {
    readonly validator: Validator<T> | null;
    readonly hasFixedStages: boolean;
    readonly strict: boolean;
    readonly allow: readonly string[];
    readonly limits: Limits;
  };
  readonly runId: string | null;
  readonly dialect: RunView["dialect"];
  readonly model: string | null;
  readonly sessionId: string | null;
  readonly seen: SeenIds;
  readonly stages: Tree<Stage>;
  readonly stageCount: number;
  readonly answer: Answer;
  /** Those whose text has begun, and has not ended. */
  readonly writers: readonly string[];
  readonly usage: Usage | null;
  readonly counts: Counts;
  readonly rejectedInARow: number;
  readonly bytes: number;
  readonly warnings: readonly Warning[];
  /** Null until the run ends. */
  readonly outcome: Outcome<T> | null;
  readonly startedAt: number | null;
  readonly endedAt: number | null;
}

/** A run before its first event. Throws a TypeError for a wrong option. */
export function initialState<T = unknown>(options: RunOptions<T> = {}): RunState<T> {
  const { validator = null, stages, strict = false, allow = [], limits, runId = null } = options;
  if (validator && (typeof validator.name !== "string" || typeof validator.parse !== "function")) {
    throw new TypeError("validator must be an object with a name and a parse function.");
  }
  if (stages && !(Array.isArray(stages) && stages.every(isName))) {
    throw new TypeError("stages must be an array of strings of 1 to 200 code points.");
  }
  if (!Array.isArray(allow)) throw new TypeError("allow must be an array of warning codes.");
  const keys = [...new Set(stages)];
  return {
    rules: { validator, hasFixedStages: stages != null, strict, allow, limits: withDefaults(limits) },
    runId,
    dialect: null,
    model: null,
    sessionId: null,
    seen: NO_IDS,
    stages: keys.reduce<Tree<Stage>>((tree, key, i) => put(tree, key, newStage(key, undefined, i)), null),
    stageCount: keys.length,
    answer: NO_ANSWER,
    writers: [],
    usage: null,
    counts: { applied: 0, duplicate: 0, stale: 0, rejected: 0 },
    rejectedInARow: 0,
    bytes: 0,
    warnings: [],
    outcome: null,
    startedAt: null,
    endedAt: null,
  };
}
