/** Turns the other layouts that people save events in back into one frame a line. */

import type { Line } from "./lines.ts";

const TIME = /^\uFEFF?\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(?:\.\d{1,12})?(?:[Zz]|[+-]\d\d:\d\d)[ \t]?/;
const FRAME_START = /^(?:[ \t]*[[{]|(?:data|event|id|retry):)/;
const ARRAY_OR_INDENTED = /^[ \t]*(?:\[[ \t]*\{|[[{][ \t]*$)/;
const BETWEEN_OBJECTS = /(?:[ \t\v\f,\]]|\[(?=[ \t\v\f{\]]|$))*/y;
const encoder = new TextEncoder();

/** A layout is noticed only before the first frame, and then holds for the whole stream. */
export class Layouts {
  #hasTimes = false;
  #hasObjects = false;
  /** The object that is open. */
  #text = "";
  #isUtf8 = true;
  #depth = 0;
  /** Its last character that is not white space. */
  #last = "";
  /** A line ended inside one of its strings. */
  #isTorn = false;

  get pendingSize(): number {
    return this.#text.length;
  }

  *take(line: Line, isBeforeFirstFrame: boolean): Generator<Line> {
    if (this.#isTorn) yield this.#flush();
    const mayNotice = isBeforeFirstFrame && !this.#hasObjects;
    const time = this.#hasTimes || mayNotice ? (TIME.exec(line.text)?.[0] ?? "") : "";
    this.#hasTimes ||= time !== "" && FRAME_START.test(line.text.slice(time.length));
    if (this.#hasTimes) line = { ...line, text: line.text.slice(time.length), size: line.size - time.length };
    this.#hasObjects ||= mayNotice && ARRAY_OR_INDENTED.test(line.text);
    if (this.#hasObjects && line.text) yield* this.#objects(line);
    else if (this.#depth === 0) yield line;
  }

  /** The object that the input ended in, if any. */
  close(): Line | null {
    return this.#text ? this.#flush() : null;
  }

  *#objects({ text, isUtf8 }: Line): Generator<Line> {
    let inString = false;
    this.#isUtf8 &&= isUtf8;
    for (let at = 0; at < text.length; at++) {
      if (this.#depth === 0) {
        BETWEEN_OBJECTS.lastIndex = at;
        at += BETWEEN_OBJECTS.exec(text)![0].length;
        this.#isUtf8 = isUtf8;
        if (text[at] !== "{") {
          this.#text = text.slice(at);
          if (this.#text) yield this.#flush();
          return;
        }
      }
      const character = text[at]!;
      // Not JSON: the open object was torn, and this is the next.
      if (!inString && character === "{" && this.#depth > 0 && "{}".includes(this.#last)) yield this.#flush();
      this.#text += inString && character === "\\" ? character + (text[++at] ?? "") : character;
      if (character === '"') inString = !inString;
      if (character.trim()) this.#last = character;
      if (!inString && character === "{") this.#depth++;
      if (!inString && character === "}" && --this.#depth === 0) yield this.#flush();
    }
    this.#isTorn = inString;
    if (this.#depth > 0) this.#text += " ";
  }

  #flush(): Line {
    const line = { text: this.#text, isUtf8: this.#isUtf8, size: encoder.encode(this.#text).length };
    this.#text = "";
    this.#depth = 0;
    this.#isTorn = false;
    return line;
  }
}
