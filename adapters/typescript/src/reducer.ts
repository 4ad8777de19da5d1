/** The rules of a run. The numbers in comments are those of docs/rules.md. */

import type { Halt, Note, Progress, Result, RunEvent, StreamEvent } from "./events.ts";
import { hasOrder, hasSeen, isLower, withId } from "./ids.ts";
import { type Limits, pastLimit } from "./limits.ts";
import { validate } from "./results.ts";
import { advance, endStages, newStage } from "./stages.ts";
import type { RunState } from "./state.ts";
import { append, NO_ANSWER, settle } from "./text.ts";
import { get, put } from "./tree.ts";
import { type Counts, ENDINGS, type ErrorCode, type Warning } from "./view.ts";

const NO_USAGE = { input_tokens: null, output_tokens: null, cost_usd: null };

/** The state after an event. Pure: the state that you pass stays valid. */
export function reduce<T>(state: RunState<T>, event: RunEvent): RunState<T> {
  if (state.outcome) return state; // 1
  switch (event.type) {
    case "abort":
      return abort(state, event.code, event.message);
    case "torn_frame": // 9
      return warn(
        state,
        "unterminated_frame",
        "The last frame is cut off, or lacks the blank line after it.",
      );
    case "end_of_input": // 9
      if (state.counts.applied > 0) return abort(state, "no_result", "The stream ended without a result.");
      return abort(state, "no_events", `No events arrived${event.instead ? `: ${event.instead}` : ""}.`);
    default: {
      if (event.run !== null && state.runId !== null && event.run !== state.runId) return state;
      const isUnknown = event.type === "rejected" && event.code === "unknown_event";
      const runId = state.runId ?? (isUnknown ? null : event.run);
      return receive({ ...state, runId, bytes: state.bytes + (event.size ?? 0) }, event);
    }
  }
}

function receive<T>(state: RunState<T>, event: StreamEvent): RunState<T> {
  const { limits } = state.rules;
  const { applied, duplicate, stale, rejected } = state.counts;
  if (state.bytes > limits.runBytes) return exceed(state, "runBytes", event.at);
  if (event.type === "note") {
    if (event.id === null) return note(state, event, event.at);
    if (hasSeen(state.seen, event.id) && !event.error) return state; // 2
    return note({ ...state, seen: withId(state.seen, event.id) }, event, event.at);
  }
  if (applied + duplicate + stale + rejected >= limits.events) return exceed(state, "events", event.at);

  if (event.type === "rejected") return reject(state, event.code, event.message, event.at); // 6
  if (event.type === "lost_data") return abort(state, "lost_data", event.message);
  if (event.type === "result") return finish(accept(state, event), event, event.at);
  if (event.type === "halt") return halt(accept(state, event), event, event.at);
  if (event.type === "progress" && isUnlisted(state, event)) {
    const message = `The stage "${event.stage}" is not one of those expected.`;
    return reject(state, "unknown_stage", message, event.at); // 7
  }
  if (event.id !== null && hasSeen(state.seen, event.id)) return count(state, "duplicate"); // 2

  switch (event.type) {
    case "progress":
      return progress(state, event);
    case "text":
      return { ...accept(state, event), answer: append(event.reset ? NO_ANSWER : state.answer, event.delta) };
    case "usage":
      return { ...accept(state, event), usage: { ...(state.usage ?? NO_USAGE), ...event.usage } };
  }
}

/** What every applied event does. */
function accept<T>(state: RunState<T>, { id, at, type }: StreamEvent): RunState<T> {
  if (id === null) state = warn(state, "missing_id", "An event has no id, so its repeats cannot be dropped.");
  else if ((type === "result" || type === "halt") && hasSeen(state.seen, id)) {
    state = warn(state, "id_reused", "The ending has the id of an earlier event."); // 2
  }
  return {
    ...count(state, "applied"),
    seen: id === null ? state.seen : withId(state.seen, id),
    rejectedInARow: 0,
    dialect: state.dialect ?? "native",
    startedAt: state.startedAt ?? at,
  };
}

function isUnlisted({ rules, stages }: RunState, { stage, parent }: Progress): boolean {
  return rules.hasFixedStages && !get(stages, stage) && !(parent && get(stages, parent));
}

function progress<T>(state: RunState<T>, event: Progress & StreamEvent): RunState<T> {
  const known = get(state.stages, event.stage);
  if (!known) return addStage(state, event);
  if (known.lastId && hasOrder(event.id) && isLower(event.id, known.lastId)) return count(state, "stale"); // 4
  return { ...accept(state, event), stages: put(state.stages, event.stage, advance(known, event)) }; // 3
}

function addStage<T>(state: RunState<T>, event: Progress & StreamEvent): RunState<T> {
  const { stages, stageCount, rules } = state;
  const parent = event.parent ? get(stages, event.parent) : undefined;
  const stage = advance(newStage(event.stage, parent?.view, stageCount), event);
  if (stageCount >= rules.limits.stages) return exceed(state, "stages", event.at);
  if (stage.view.depth > rules.limits.depth) return exceed(state, "depth", event.at);
  if (event.parent && !parent) {
    state = warn(state, "unknown_parent", `The stage "${event.stage}" came before its parent.`); // 5
  }
  return { ...accept(state, event), stages: put(stages, event.stage, stage), stageCount: stageCount + 1 };
}

/** The only way to `succeeded`. */
function finish<T>(state: RunState<T>, event: Result, at: number | null): RunState<T> {
  const { validator, strict, allow } = state.rules;
  if (event.isEmpty) state = warn(state, "empty_result", "The run succeeded, but its answer is empty.");
  const unfinished = state.writers.length;
  if (unfinished) {
    state = warn(state, "unfinished_text", "A part of the run did not finish its text.", unfinished);
  }
  const checked = validate(event, validator);
  if ("problem" in checked) return abort(state, "invalid_result", checked.problem, at);
  const warning = state.warnings.find(({ code }) => !allow.includes(code));
  if (strict && warning) return abort(state, "protocol_error", `Strict mode: ${warning.message}`, at); // 7
  const result = { result: checked.value, validated_by: validator?.name ?? "json" };
  return { ...end(state, null, at), outcome: { status: "succeeded", ended: true, ...result, error: null } };
}

function note<T>(
  state: RunState<T>,
  { model, sessionId, warnings, error, textBegun, textEnded }: Note,
  at: number | null,
): RunState<T> {
  state = { ...state, model: model ?? state.model, sessionId: sessionId ?? state.sessionId };
  const writers = textBegun ? [...new Set([...state.writers, textBegun])] : state.writers;
  state = { ...state, writers: writers.filter((writer) => writer !== textEnded) };
  for (const { code, message, count } of warnings) state = warn(state, code, message, count);
  if (!error) return state;
  return halt(state, { type: "halt", ...error, remoteCode: error.remote_code ?? undefined }, at);
}

function exceed<T>(state: RunState<T>, limit: keyof Limits, at: number | null): RunState<T> {
  return abort(state, "limit_exceeded", pastLimit(state.rules.limits, limit), at); // 10
}

function abort<T>(state: RunState<T>, code: ErrorCode, message: string, at?: number | null): RunState<T> {
  return halt(state, { type: "halt", code, message }, at ?? null);
}

function halt<T>(state: RunState<T>, cause: Halt, at: number | null): RunState<T> {
  const { code, message, remoteCode = null } = cause;
  const error = { code, message, remote_code: remoteCode };
  const outcome = { status: ENDINGS[code], ended: true, result: null, validated_by: null, error } as const;
  return { ...end(state, cause, at), outcome };
}

function end<T>(state: RunState<T>, cause: Halt | null, at: number | null): RunState<T> {
  return { ...state, stages: endStages(state.stages, cause, at), answer: settle(state.answer), endedAt: at }; // 8
}

function reject<T>(
  state: RunState<T>,
  code: Warning["code"],
  message: string,
  at: number | null,
): RunState<T> {
  if (state.rejectedInARow >= state.rules.limits.badFrames) return exceed(state, "badFrames", at);
  return { ...count(warn(state, code, message), "rejected"), rejectedInARow: state.rejectedInARow + 1 };
}

function count<T>(state: RunState<T>, fate: keyof Counts): RunState<T> {
  return { ...state, counts: { ...state.counts, [fate]: state.counts[fate] + 1 } };
}

function warn<T>(state: RunState<T>, code: Warning["code"], message: string, times = 1): RunState<T> {
  const warnings = state.warnings.some((known) => known.code === code)
    ? state.warnings.map((known) => (known.code === code ? { ...known, count: known.count + times } : known))
    : [...state.warnings, { code, message, count: times }];
  return { ...state, warnings };
}
