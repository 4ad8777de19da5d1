// Prints a run's stages, text and ending. The output is the same from a URL as from a saved stream.
//
//   node examples/watch.ts http://127.0.0.1:8765/demo/normal
//   node examples/watch.ts http://127.0.0.1:8765/stream '{"input": "count these words"}'
//   node examples/watch.ts ../../fixtures/normal.sse

import { createReadStream } from "node:fs";
import { type RunView, Tracker, watch } from "../src/index.ts";

const EXIT_CODES: Record<string, number> = {
  succeeded: 0,
  failed: 1,
  incomplete: 3,
  needs_input: 4,
  cancelled: 5,
};

async function fromUrl(url: string, body: string | undefined): Promise<RunView> {
  const interrupt = new AbortController();
  process.once("SIGINT", () => interrupt.abort());
  const json = body === undefined ? undefined : JSON.parse(body);
  let view!: RunView;
  for await (view of watch(url, { json, signal: interrupt.signal })) showActivity(view);
  return view;
}

async function fromFile(path: string): Promise<RunView> {
  const tracker = new Tracker();
  for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
    tracker.feed(chunk);
    if (tracker.view.ended) break;
    showActivity(tracker.view);
  }
  tracker.close();
  showActivity(tracker.view);
  return tracker.view;
}

/** One line on a terminal that says what is running. It depends on timing, so it is no part of the output. */
function showActivity({ stages, ended }: RunView): void {
  if (!process.stderr.isTTY) return;
  const running = stages.findLast((stage) => stage.status === "running");
  const line = ended ? "" : `… ${literal(running?.label ?? "waiting")}`;
  process.stderr.write(`\r\x1b[K${line.slice(0, process.stderr.columns / 2)}`);
}

function print(view: RunView): void {
  for (const { depth, status, label } of view.stages)
    console.log(`${"  ".repeat(depth)}[${status}] ${literal(label)}`);
  if (view.text) console.log(view.text.split("\n").map(literal).join("\n"));
  for (const { code, message } of view.warnings) console.log(`warning (${code}): ${literal(message)}`);
  if (view.error) console.log(`${view.status} (${view.error.code}): ${literal(view.error.message)}`);
  else console.log(`${view.status}: ${literal(JSON.stringify(view.result))}`);
}

/** A stream's text must not steer the terminal. */
function literal(text: string): string {
  return text.replace(/[\t\n]/g, " ").replace(/[\p{Cc}\p{Bidi_Control}]/gu, "");
}

try {
  const [source, body] = process.argv.slice(2);
  if (!source) throw new Error("Usage: node watch.ts URL [JSON] | FILE | -");
  const view = await (/^https?:/i.test(source) ? fromUrl(source, body) : fromFile(source));
  print(view);
  process.exitCode = EXIT_CODES[view.status];
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 2;
}
