import { isEnding } from "./events.ts";
import type { Frame } from "./frame.ts";
import { isObject, parseJson } from "./json.ts";
import type { Line } from "./lines.ts";

/** What a recording holds where one connection gave way to the next. */
const RECONNECTED = ": agent-progress reconnected";

class Block {
  name = "";
  id: string | null = null;
  at: number | undefined;
  data: string[] = [];
  /** What `error:` fields held, and the lines that are no field at all. */
  errors: string[] = [];
  unknown = "";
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

  /** Takes a line, and gives the frames that it completes. */
  read(line: Line): Frame[] {
    if (line.text) {
      this.#add(line);
      return [];
    }
    const block = this.#block;
    this.discard();
    if (block.wasDropped) return [];
    this.lastEventId = block.id ?? this.lastEventId;
    return framesIn(block);
  }

  /** What the input left without its blank line, unless that is only comments. */
  close(): Frame[] {
    const block = this.#block;
    if (errorIn(block) !== undefined) return framesIn(block); // no blank line ends a bare error
    return block.hasField ? [toFrame(block, true)] : [];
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
    else if (field === "at" && /^\d{1,15}(\.\d{1,9})?$/.test(value)) block.at = Number(value);
    else if (field === "error" && value.trim()) block.errors.push(value);
    else if (field) block.unknown += text;
  }
}

/** An error that the server wrote outside the framing is still its error. */
function errorIn({ errors, unknown }: Block): string | undefined {
  const bare = unknown ? parseJson(unknown) : undefined;
  return errors[0] ?? (isObject(bare) && bare.error ? unknown : undefined);
}

function framesIn(block: Block): Frame[] {
  const error = errorIn(block);
  if (error !== undefined) return [toFrame({ ...block, name: "error", id: null, data: [error] }, false)];
  return block.data.length > 0 || isEnding(block.name) ? [toFrame(block, false)] : [];
}

function toFrame({ name, id, at, data, isUtf8, size }: Block, isTorn: boolean): Frame {
  const text = data.join("\n");
  return { name: name || "message", id, at, text, value: parseJson(text), isUtf8, size: size - 1, isTorn };
}
