// `watch` against servers that misbehave.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { test, type TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { watch, type WatchOptions } from "../../adapters/typescript/src/index.ts";

const FRAMES = [
  'retry: 0\nid: 1\nevent: progress\ndata: {"stage":"a","status":"running"}\n\n',
  'id: 2\nevent: text\ndata: {"delta":"茶"}\n\n',
  "id: 3\nevent: result\ndata: [1]\n\n",
] as const;
const STREAM = FRAMES.join("");

type Answer = (response: ServerResponse, request: IncomingMessage) => unknown;
const ends =
  (body: string): Answer =>
  (response) =>
    response.end(body);
const holds =
  (body: string): Answer =>
  (response) =>
    response.write(body);
const breaks =
  (body: string | Buffer): Answer =>
  (response) =>
    response.write(body, () => response.socket?.end());
const says =
  (status: number, headers = {}): Answer =>
  (response) =>
    response.writeHead(status, headers).end();

/** A server that gives these answers in turn, and the last one from then on. */
async function serve(t: TestContext, ...answers: Answer[]) {
  const requests: IncomingMessage[] = [];
  const closings: Promise<unknown>[] = [];
  const server = createServer((request, response) => {
    closings.push(once(response, "close"));
    answers[Math.min(requests.push(request), answers.length) - 1]!(response, request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, closings, server };
}

async function last(url: string, options?: WatchOptions) {
  return (await Array.fromAsync(watch(url, options))).at(-1)!;
}

test("progress shows before the result is sent, and the ending closes the connection", async (t) => {
  let open!: ServerResponse;
  const { url, closings } = await serve(t, (response) => (open = response).write(FRAMES[0]));
  const statuses = [];
  for await (const { status } of watch(url)) {
    statuses.push(status);
    if (status === "running") open.write(FRAMES[2]);
  }
  assert.deepEqual(statuses, ["idle", "running", "succeeded"]);
  await closings[0];
});

test("a GET dropped at any byte resumes to the same end", async (t) => {
  const bytes = Buffer.from(STREAM);
  const rest: Answer = (response, { headers }) =>
    response.end(FRAMES.slice(Number(headers["last-event-id"])).join(""));
  for (let cut = FRAMES[0].length; cut < bytes.length; cut++) {
    for (const second of [rest, ends(STREAM)]) {
      const { url } = await serve(t, breaks(bytes.subarray(0, cut)), second);
      const view = await last(url, { strict: true });
      assert.deepEqual([view.result, view.text, view.counts.applied], [[1], "茶", 3]);
      assert.equal(view.counts.duplicate > 0, second !== rest);
    }
  }
});

test("the cursor needs no data, outlives drops and is sent with the caller's headers", async (t) => {
  const { url, requests } = await serve(
    t,
    ends(`${FRAMES[0]}id: 七\n\nid: torn\n`),
    says(503),
    ends(FRAMES[2]),
  );
  assert.equal((await last(url, { headers: { "x-key": "k" } })).status, "succeeded");
  const sent = requests.map(
    ({ headers }) => `${Buffer.from(String(headers["last-event-id"] ?? ""), "latin1")}${headers["x-key"]}`,
  );
  assert.deepEqual(sent, ["k", "七k", "七k"]);
});

test("resuming stops after five fruitless tries, or when the server says so", async (t) => {
  const cases: [Answer, number][] = [
    [ends(FRAMES[0]), 6],
    [says(503), 6],
    [says(429), 6],
    [says(204), 2],
    [says(404), 2],
  ];
  for (const [later, expected] of cases) {
    const { url, requests } = await serve(t, ends(FRAMES[0]), later);
    const view = await last(url);
    assert.deepEqual(
      [view.error?.code, view.stages[0]?.status, requests.length],
      ["no_result", "unfinished", expected],
    );
  }
});

test("a try that brings something starts the count again", async (t) => {
  const { url } = await serve(t, ...FRAMES.flatMap((frame) => [ends(frame), ...Array(4).fill(ends(""))]));
  assert.equal((await last(url)).status, "succeeded");
});

test("the wait is the server's, and doubles", async (t) => {
  const { url } = await serve(t, ends(`${FRAMES[0]}retry: 100\n\n`), ends(""), ends(STREAM));
  const start = performance.now();
  assert.equal((await last(url)).status, "succeeded");
  assert.ok(performance.now() - start > 290);
});

test("a POST, a stream without ids and minagent are asked once", async (t) => {
  const cases: [Answer, WatchOptions, string][] = [
    [breaks(FRAMES[0]), { json: { input: "hi" } }, "no_result"],
    [holds(FRAMES[0]), { body: "hi", idleTimeoutMs: 1000 }, "timeout"],
    [says(307, { location: "/again" }), { json: {} }, "http_status"],
    [(response) => response.destroy(), { method: "POST" }, "connection"],
    [breaks('event: text\ndata: {"delta":"a"}\n\n'), {}, "no_result"],
    [breaks('id: 1\nevent: token\ndata: {"text":"a"}\n\n'), {}, "no_result"],
  ];
  for (const [answer, options, code] of cases) {
    const { url, requests } = await serve(t, answer);
    assert.deepEqual([(await last(url, options)).error?.code, requests.length], [code, 1]);
  }
});

test("silence is a drop, and a slow consumer is no silence", async (t) => {
  const { url, requests } = await serve(t, holds(FRAMES[0]), holds(FRAMES[1]), ends(FRAMES[2]));
  assert.equal((await last(url, { idleTimeoutMs: 1000 })).status, "succeeded");
  assert.equal(requests.length, 3);

  let open!: ServerResponse;
  const slow = await serve(t, (response) => (open = response).write(FRAMES[0]));
  for await (const view of watch(slow.url, { method: "POST", idleTimeoutMs: 1000 })) {
    if (view.ended) assert.equal(view.status, "succeeded");
    if (view.status === "running") await setTimeout(1200).then(() => open.end(FRAMES[2]));
  }
});

test("a signal cancels before the request, while reading and while waiting to resume", async (t) => {
  const unasked = await serve(t, ends(STREAM));
  assert.equal((await last(unasked.url, { signal: AbortSignal.abort() })).status, "cancelled");
  assert.equal(unasked.requests.length, 0);

  for (const answer of [holds(FRAMES[0]), ends(`${FRAMES[0]}retry: 99999999999\n\n`)]) {
    const { url, requests, closings } = await serve(t, answer);
    const stop = new AbortController();
    const seen = [];
    for await (const view of watch(url, { signal: stop.signal })) {
      seen.push([view.status, view.stages[0]?.status]);
      if (view.status === "running") void setTimeout(50).then(() => stop.abort());
    }
    assert.deepEqual([seen.at(-1), requests.length], [["cancelled", "unfinished"], 1]);
    await closings[0];
  }
});

test("a signal that times out leaves the run incomplete", async (t) => {
  const { url } = await serve(t, holds(FRAMES[0]));
  const view = await last(url, { signal: AbortSignal.timeout(50) });
  assert.deepEqual([view.status, view.error?.code], ["incomplete", "timeout"]);
});

test("leaving the loop closes the connection", async (t) => {
  const { url, closings } = await serve(t, holds(FRAMES[0]));
  for await (const view of watch(url)) if (view.status === "running") break;
  await closings[0];
});

test("a refusal fails the run and repeats no credential", async (t) => {
  const { url } = await serve(t, (response, { headers }) =>
    response.writeHead(401).end(`${STREAM}${headers["x-key"]}`),
  );
  const { error, counts } = await last(url, { headers: { "x-key": "secret" } });
  assert.deepEqual(error, {
    code: "http_status",
    message: "The server answered with HTTP 401.",
    remote_code: null,
  });
  assert.equal(counts.applied, 0);
});

test("a redirect is followed, but not with the caller's headers", async (t) => {
  const other = await serve(t, ends(STREAM));
  const { url } = await serve(t, says(302, { location: other.url }));
  assert.equal((await last(url, { headers: { "x-key": "secret" } })).error?.code, "http_status");
  assert.equal(other.requests.length, 0);
  assert.equal((await last(url)).status, "succeeded");
});

test("a server that is gone gives a view, and only a wrong call throws", async (t) => {
  const { url, server } = await serve(t, ends(""));
  await once(server.close(), "close");
  assert.match((await last(url)).error!.message, /ECONNREFUSED/);
  for (const wrong of [{ idleTimeoutMs: 0 }, { json: 1, body: "1" }, { method: "GET", json: 1 }]) {
    await assert.rejects(last(url, wrong), TypeError);
  }
  await assert.rejects(last("no url"), TypeError);
});

test("a store's run outlasts any outage, from the first try on, and is said to be offline", async (t) => {
  const page: Answer = (response) => response.writeHead(200, { "content-type": "text/html" }).end("<p>Soon");
  const outage = [
    says(502),
    says(404),
    page,
    (response: ServerResponse) => response.destroy(),
    ...Array(4).fill(says(503)),
  ];
  const marked: Answer = (response) => response.writeHead(200, { "agent-progress-kept": "1" }).end(FRAMES[0]);
  const cases: [string, WatchOptions, Answer[]][] = [
    ["/runs/7/events", {}, [says(503), ends(FRAMES[0])]],
    ["/own", { kept: true }, [says(503), ends(FRAMES[0])]],
    ["/own", {}, [marked]],
  ];
  for (const [path, options, start] of cases) {
    const { url } = await serve(t, ...start, ...outage, ends(FRAMES[1] + FRAMES[2]));
    const told: boolean[] = [];
    const view = await last(url + path, { ...options, strict: true, onOffline: (is) => told.push(is) });
    assert.deepEqual([view.status, view.text], ["succeeded", "茶"]);
    assert.deepEqual(
      told,
      start.flatMap(() => [true, false]),
    );
  }
});

test("a store's run that is refused, or is no stream, is not waited for", async (t) => {
  const cases: [Answer, string][] = [
    [says(404), "http_status"],
    [ends("<p>Sign in"), "no_events"],
  ];
  for (const [answer, code] of cases) {
    const { url, requests } = await serve(t, answer);
    assert.deepEqual([(await last(`${url}/runs/7/events`)).error?.code, requests.length], [code, 1]);
  }
});

test("a stream can be the body", async (t) => {
  const { url } = await serve(t, (response, request) => request.pipe(response));
  assert.equal((await last(url, { body: new Blob([STREAM]).stream() })).status, "succeeded");
});
