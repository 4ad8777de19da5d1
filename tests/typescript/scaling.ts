// A benchmark: does an event cost more in a long run than in a short one? Run `node tests/typescript/scaling.ts`.

import { Tracker } from "../../adapters/typescript/src/index.ts";

const [SHORT, LONG, ROUNDS] = [10_000, 100_000, 5];

const text = (id: unknown) => `id: ${id}\nevent: text\ndata: {"delta":"word "}\n\n`;
const stage = (id: number, key: number) =>
  `id: ${id}\nevent: progress\ndata: {"stage":"s${key}","status":"running"}\n\n`;

const WORK: Record<string, (n: number) => string> = {
  "text, consecutive ids": text,
  "text, UUID ids": () => text(crypto.randomUUID()),
  "updates of 20 stages": (n) => stage(n, n % 20),
  "a new stage each": (n) => stage(n, n),
};

/** CPU microseconds an event, with the view read after every 64 KiB. */
function cost(stream: Uint8Array, events: number): number {
  const start = process.cpuUsage();
  for (let fed = 0; fed < LONG; fed += events) {
    const tracker = new Tracker();
    for (let at = 0; at < stream.length && !tracker.view.ended; at += 2 ** 16) {
      tracker.feed(stream.subarray(at, at + 2 ** 16));
    }
    if (tracker.view.counts.applied !== events) throw new Error("Not every event was applied.");
  }
  const { user, system } = process.cpuUsage(start);
  return (user + system) / LONG;
}

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1]!.toFixed(2);

for (const [name, frame] of Object.entries(WORK)) {
  const stream = (events: number) => Buffer.from(Array.from({ length: events }, (_, n) => frame(n)).join(""));
  const [short, long] = [stream(SHORT), stream(LONG)];
  const rounds = Array.from({ length: ROUNDS }, () => ({ few: cost(short, SHORT), many: cost(long, LONG) }));
  const growth = median(rounds.map(({ few, many }) => many / few));
  console.log(
    `${name}: ${median(rounds.map(({ many }) => many))} µs an event at ${LONG}, ${growth}× that at ${SHORT}`,
  );
}
