export interface Line {
  /** Repaired with U+FFFD unless `isUtf8`. */
  readonly text: string;
  readonly isUtf8: boolean;
  /** In bytes, without the line end. */
  readonly size: number;
}

const LF = 0x0a;
const CR = 0x0d;
const BOM = [0xef, 0xbb, 0xbf];
const strict = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const lenient = new TextDecoder("utf-8", { ignoreBOM: true });

/** Cuts bytes into lines at LF, CRLF and CR, wherever the chunks end. */
export class LineReader {
  #buffer = new Uint8Array(256);
  #length = 0;
  #afterCr = false;
  #isFirst = true;

  /** The bytes of the line that has not ended yet. */
  get pendingSize(): number {
    return this.#withoutBom(this.#buffer.subarray(0, this.#length)).length;
  }

  *feed(chunk: Uint8Array): Generator<Line> {
    for (let start = 0; start < chunk.length;) {
      const endsCrLf = this.#afterCr && chunk[start] === LF;
      const end = lineEnd(chunk, start);
      this.#afterCr = chunk[end] === CR;
      this.#keep(chunk.subarray(start, end));
      if (end < chunk.length && !endsCrLf) yield this.take();
      start = end + 1;
    }
  }

  /** Ends the current line, even an empty one. */
  take(): Line {
    const bytes = this.#withoutBom(this.#buffer.subarray(0, this.#length));
    this.#length = 0;
    this.#isFirst = false;
    try {
      return { text: strict.decode(bytes), isUtf8: true, size: bytes.length };
    } catch {
      return { text: lenient.decode(bytes), isUtf8: false, size: bytes.length };
    }
  }

  #keep(bytes: Uint8Array): void {
    const length = this.#length + bytes.length;
    if (length > this.#buffer.length) {
      const larger = new Uint8Array(Math.max(length, 2 * this.#buffer.length));
      larger.set(this.#buffer);
      this.#buffer = larger;
    }
    this.#buffer.set(bytes, this.#length);
    this.#length = length;
  }

  #withoutBom(bytes: Uint8Array): Uint8Array {
    return this.#isFirst && BOM.every((byte, index) => bytes[index] === byte) ? bytes.subarray(3) : bytes;
  }
}

function lineEnd(chunk: Uint8Array, index: number): number {
  while (index < chunk.length && chunk[index] !== LF && chunk[index] !== CR) index++;
  return index;
}
