/** One server-sent event or one JSON line, not yet given a meaning. */
export interface Frame {
  /** `message` for an unnamed event, and null for a JSON line. */
  readonly name: string | null;
  readonly id: string | null;
  /** The SSE field `at`. */
  readonly at?: number;
  readonly text: string;
  /** `text` as JSON, or undefined if it is none. */
  readonly value: unknown;
  readonly isUtf8: boolean;
  readonly size: number;
  /** The input ended before this frame did. */
  readonly isTorn: boolean;
}

export function isKeepAliveName(name: unknown): boolean {
  return name === "ping" || name === "heartbeat" || name === "keepalive";
}

/** Why the frame's data cannot be read, if it cannot. */
export function whyUnreadable(frame: Frame): string | null {
  if (!frame.isUtf8) return "its data is not UTF-8";
  return frame.value === undefined ? "its data is not JSON" : null;
}
