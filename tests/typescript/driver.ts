// Lets the Python tests call the client: a function's name as the argument, a JSON list of cases on standard input.

import { json } from "node:stream/consumers";
import { answer, type ControlOptions, questions, stop } from "../../adapters/typescript/src/control.ts";
import { type RunOptions, Tracker, watch, type WatchOptions } from "../../adapters/typescript/src/index.ts";
import { LineReader } from "../../adapters/typescript/src/lines.ts";
import { SseReader } from "../../adapters/typescript/src/sse.ts";

interface Stream {
  latin1: string;
  chunkSize: number;
  options?: RunOptions;
}

function* chunks({ latin1, chunkSize }: Stream) {
  const bytes = Buffer.from(latin1, "latin1");
  for (let start = 0; start < bytes.length; start += chunkSize)
    yield bytes.subarray(start, start + chunkSize);
}

/** What the request gives, or why it was refused. */
const outcome = (request: Promise<unknown>) => request.then((said) => said ?? null, String);

const functions = {
  view(stream: Stream) {
    const tracker = new Tracker(stream.options);
    for (const chunk of chunks(stream)) tracker.feed(chunk);
    tracker.close();
    return tracker.view;
  },

  frames(stream: Stream) {
    const [lines, sse] = [new LineReader(), new SseReader()];
    const read = [...chunks(stream)].flatMap((chunk) =>
      [...lines.feed(chunk)].flatMap((line) => sse.read(line)),
    );
    return {
      frames: read.map(({ name, id, text }) => [name, id, text]),
      last_event_id: sse.lastEventId,
      retry: sse.retryMs,
    };
  },

  watch({ url, ...options }: WatchOptions & { url: string }) {
    return Array.fromAsync(watch(url, options));
  },

  stop({ url, ...options }: ControlOptions & { url: string }) {
    return outcome(stop(url, options));
  },

  questions({ url, ...options }: ControlOptions & { url: string }) {
    return outcome(questions(url, options));
  },

  answer({ url, stage, value, ...options }: ControlOptions & { url: string; stage: string; value: unknown }) {
    return outcome(answer(url, stage, value, options));
  },
};

const call = functions[process.argv[2] as keyof typeof functions];
const answers = [];
for (const item of (await json(process.stdin)) as never[]) answers.push(await call(item));
console.log(JSON.stringify(answers));
