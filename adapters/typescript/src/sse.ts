import { isEnding } from "./events.ts";
import type { Frame } from "./frame.ts";
import { parseJson } from "./json.ts";
import type { Line } from "./lines.ts";

/** What a recording holds where one connection gave way to the next. */
const RECONNECTED = ": agent-progress reconnected";

class Block {
  name = "";
  id: string | null = null;
  data: string[] = [];
  isUtf8 = true;
  /** In bytes, with one for each line end. */
  size = 0;
  hasField = false;
  wasDropped = false;
}

/** Gathers lines into server-sent events. */
export class SseReader {
  /** The id on the last whole block that had one, with or without data. */
  lastEventId = "";
  retryMs: number | null = null;
  #block = new Block();

  get pendingSize(): number {
    return this.#block.size;
  }

  /** Takes a line, and gives the frame that it completes. */
  read(line: Line): Frame | null {
    if (line.text) {
      this.#add(line);
      return null;
    }
    const block = this.#block;
    this.discard();
    if (block.wasDropped) return null;
    this.lastEventId = block.id ?? this.lastEventId;
    return block.data.length > 0 || isEnding(block.name) ? toFrame(block, false) : null;
  }

  /** What the input left without its blank line, unless that is only comments. */
  close(): Frame | null {
    return this.#block.hasField ? toFrame(this.#block, true) : null;
  }

  discard(): void {
    this.#block = new Block();
  }

  #add({ text, isUtf8, size }: Line): void {
    const block = this.#block;
    const colon = text.indexOf(":");
    const field = colon < 0 ? text : text.slice(0, colon);
    const value = text.slice(field.length + (text[colon + 1] === " " ? 2 : 1));
    block.size += size + 1;
    block.hasField ||= colon !== 0;
    block.wasDropped = text.endsWith(RECONNECTED);
    if (field === "data") {
      block.data.push(value);
      block.isUtf8 &&= isUtf8;
    } else if (field === "event") block.name = value;
    else if (field === "id" && !value.includes("\0")) block.id = value;
    else if (field === "retry" && /^\d+$/.test(value)) this.retryMs = Number(value);
  }
}

function toFrame({ name, id, data, isUtf8, size }: Block, isTorn: boolean): Frame {
  const text = data.join("\n");
  return { name: name || "message", id, text, value: parseJson(text), isUtf8, size: size - 1, isTorn };
}
