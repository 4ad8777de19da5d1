// What a comparison with Python cannot show: purity, validators, and the client's own interface.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  END_OF_INPUT,
  initialState,
  parseEvent,
  reduce,
  type RunOptions,
  Tracker,
  viewOf,
} from "../../adapters/typescript/src/index.ts";
import { get, put, type Tree } from "../../adapters/typescript/src/tree.ts";

const progress = (id: number, stage: string, status: string) =>
  parseEvent({ id, event: "progress", data: { stage, status } });
const frame = (name: string, data: unknown) => `event: ${name}\ndata: ${JSON.stringify(data)}\n\n`;
const line = (event: string, data: unknown) => `${JSON.stringify({ event, data })}\n`;

function read(stream: string, options?: RunOptions) {
  const tracker = new Tracker(options);
  tracker.feed(stream);
  tracker.close();
  return tracker.view;
}

function deepFreeze<T>(value: T): T {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

test("an old state stays valid, and can branch", () => {
  const start = deepFreeze(reduce(initialState(), deepFreeze(progress(1, "a", "running"))));
  const done = reduce(start, progress(2, "a", "done"));
  const failed = reduce(start, progress(2, "a", "failed"));
  const statuses = [start, done, failed, reduce(start, END_OF_INPUT)].map(
    (state) => viewOf(state).stages[0]?.status,
  );
  assert.deepEqual(statuses, ["running", "done", "failed", "unfinished"]);
});

test("a state is plain JSON, and goes on after it is stored", () => {
  let state = initialState();
  for (let id = 0; id < 20_000; id += 2) state = reduce(state, progress(id, `stage ${id}`, "done"));
  const restored = reduce(JSON.parse(JSON.stringify(state)), progress(500, "new", "done"));
  assert.deepEqual(viewOf(restored), { ...viewOf(state), counts: { ...viewOf(state).counts, duplicate: 1 } });
});

test("what did not change is the same object", () => {
  const state = [progress(1, "a", "done"), progress(2, "b", "running")].reduce(reduce, initialState());
  const view = viewOf(state);
  assert.equal(viewOf(state), view);
  assert.equal(
    viewOf(reduce(state, parseEvent({ id: 3, event: "text", data: { delta: "x" } }))).stages,
    view.stages,
  );
  assert.equal(viewOf(reduce(state, progress(3, "b", "done"))).stages[0], view.stages[0]);
  const ended = reduce(state, END_OF_INPUT);
  assert.equal(reduce(ended, progress(3, "b", "done")), ended);
});

test("the tree stays shallow in any order of keys", () => {
  for (const order of [(n: number) => n, (n: number) => 9999 - n, (n: number) => (n * 7919) % 10_000]) {
    let tree: Tree<number> = null;
    for (let n = 0; n < 10_000; n++) tree = put(tree, String(order(n)).padStart(4, "0"), n);
    assert.ok(tree!.height <= 1.44 * Math.log2(10_000));
    for (let n = 0; n < 10_000; n++) assert.equal(get(tree, String(order(n)).padStart(4, "0")), n);
  }
});

test("nothing that parseEvent is given throws or succeeds", () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  for (const value of [undefined, null, 1n, cycle, () => {}, Symbol(), NaN, new Map([[1, 2]]), new Date()]) {
    for (const envelope of [value, { event: "error", data: value }, { event: "result", data: value }]) {
      assert.notEqual(viewOf(reduce(initialState(), parseEvent(envelope))).status, "succeeded");
    }
  }
});

test("a validator gives the result", () => {
  const view = read(frame("result", [1, 2]), {
    validator: { name: "Count", parse: (value) => (value as []).length },
  });
  assert.deepEqual([view.status, view.result, view.validated_by], ["succeeded", 2, "Count"]);
});

test("no way of saying no passes for a yes", () => {
  const refusals: [() => unknown, RegExp][] = [
    [() => assert.fail("too few"), /too few/],
    [
      () => {
        throw { issues: [{ path: ["items", 0, { key: "price" }], message: "not a number" }] };
      },
      /items\.0\.price: not a number/,
    ],
    [
      () => {
        throw "no";
      },
      /no$/,
    ],
    [() => false, /returned false/],
    [() => {}, /returned undefined/],
    [async () => assert.fail(), /async/],
  ];
  for (const [parse, words] of refusals) {
    const view = read(frame("result", {}), { validator: { name: "Check", parse } });
    assert.deepEqual([view.error?.code, view.result, view.validated_by], ["invalid_result", null, null]);
    assert.match(view.error!.message, words);
  }
});

test("a predicate cannot pass the result false by refusing it", () => {
  const view = read(frame("result", false), { validator: { name: "List", parse: Array.isArray } });
  assert.equal(view.error?.code, "invalid_result");
});

test("only minagent's strings are read as JSON for a validator", () => {
  const validator = {
    name: "List",
    parse: (value: unknown) => (Array.isArray(value) ? value : assert.fail()),
  };
  assert.deepEqual(read(frame("final", { content: "[1]" }), { validator }).result, [1]);
  assert.equal(read(frame("final", { content: "[1]" })).result, "[1]");
  assert.equal(read(frame("result", "[1]"), { validator }).error?.code, "invalid_result");
});

test("minagent's text is no result if its first token was damaged", () => {
  const stream =
    'event: token\ndata: {"te\n\n' + frame("token", { text: "b" }) + frame("final", { content: null });
  assert.equal(read(stream).error?.code, "lost_data");
});

test("minagent's error fails the run whatever its shape", () => {
  const stream =
    line("token", { text: "a" }) + line("error", { message: "boom" }) + line("final", { content: "a" });
  assert.deepEqual(read(stream).error, { code: "remote_error", message: "boom", remote_code: null });
});

test("a call id that looks like a made-up key keeps its own stage", () => {
  const calls = ["a#3", "a", "a"].map((id) => frame("tool_result", { id, name: "add", result: 1 }));
  assert.deepEqual(
    read(calls.join("")).stages.map((stage) => stage.key),
    ["a#3", "a", "a#4"],
  );
});

test("a string may be cut inside a character, and a buffer may be used again", () => {
  const stream = frame("text", { delta: "😀" });
  const [byUnits, byBytes] = [new Tracker(), new Tracker()];
  for (const unit of stream.split("")) byUnits.feed(unit);
  const buffer = new Uint8Array(1);
  for (const byte of new TextEncoder().encode(stream)) byBytes.feed(buffer.fill(byte));
  assert.deepEqual([byUnits.view.text, byBytes.view.text], ["😀", "😀"]);
});

test("an endless line fails before it ends", () => {
  const tracker = new Tracker({ limits: { frameBytes: 50 } });
  tracker.feed(frame("text", { delta: "kept" }) + "data: " + "x".repeat(50));
  assert.deepEqual([tracker.view.error?.code, tracker.view.text], ["limit_exceeded", "kept"]);
  assert.match(tracker.view.error!.message, /limits\.frameBytes/);
});

test("the caller can end a run, once", () => {
  const [cancelled, failed] = [new Tracker(), new Tracker()];
  cancelled.cancel();
  cancelled.fail("too late");
  failed.fail("disk full");
  assert.equal(cancelled.view.status, "cancelled");
  assert.deepEqual(failed.view.error, { code: "local_error", message: "disk full", remote_code: null });
});

test("a wrong option is named", () => {
  const wrong = [
    { limits: { frame_bytes: 1 } },
    { limits: { events: 0 } },
    { stages: "a,b" },
    { validator: () => 1 },
  ];
  for (const options of wrong) {
    assert.throws(() => new Tracker(options as RunOptions), {
      name: "TypeError",
      message: RegExp(Object.keys(options)[0]!),
    });
  }
});
