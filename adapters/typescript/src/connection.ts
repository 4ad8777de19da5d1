/** The relay of a store's run pings every ten seconds. */
const KEPT_SILENCE_MS = 35_000;

/** One HTTP exchange. It never throws: once `read` is over, the fields say how it went. */
export class Connection {
  /** Null if no answer came. */
  status: number | null = null;
  wasAccepted = false;
  /** The run is kept in a store, so it goes on whatever becomes of a connection. */
  isKept: boolean;
  /** It was given up because the server sent nothing for too long. */
  wasSilent = false;
  /** Why it broke, in the platform's words. */
  cause = "";
  readonly #closer = new AbortController();
  readonly #signal: AbortSignal;
  readonly #idleTimeoutMs: number | undefined;

  constructor(signal: AbortSignal | null | undefined, idleTimeoutMs: number | undefined, isKept: boolean) {
    this.isKept = isKept;
    this.#signal = AbortSignal.any([this.#closer.signal, ...(signal ? [signal] : [])]);
    this.#idleTimeoutMs = idleTimeoutMs;
  }

  /** The first chunk is empty, and says that the server has accepted. */
  async *read(request: Request, wasReached: boolean): AsyncGenerator<Uint8Array> {
    try {
      const response = await this.#unlessSilent(fetch(request, { signal: this.#signal }));
      this.status = response.status;
      this.isKept ||= request.method === "GET" && response.headers.has("agent-progress-kept");
      // During a deploy, a proxy may answer in the relay's place: with a page, or with a 404 of its own.
      const type = response.headers.get("content-type") ?? "";
      const isProxys = response.ok
        ? type.includes("html")
        : response.status === 404 && !type.includes("json");
      if (this.isKept && wasReached && isProxys) this.status = 503;
      this.wasAccepted = this.status < 300 && response.ok;
      if (!this.wasAccepted) return;
      yield new Uint8Array();
      const reader = response.body?.getReader();
      while (reader) {
        const { done, value } = await this.#unlessSilent(reader.read());
        if (done || this.#signal.aborted) return;
        yield value;
      }
    } catch (error) {
      const { message, cause } = error instanceof Error ? error : new Error(String(error));
      this.cause = (cause instanceof Error && cause.message) || message;
    } finally {
      this.#closer.abort();
    }
  }

  /** The clock runs only while we wait for the server, so a slow consumer is no silence. */
  async #unlessSilent<V>(answer: Promise<V>): Promise<V> {
    const limitMs = this.#idleTimeoutMs ?? (this.isKept ? KEPT_SILENCE_MS : undefined);
    if (limitMs === undefined) return answer;
    const timer = setTimeout(() => {
      this.wasSilent = true;
      this.#closer.abort();
    }, limitMs);
    return answer.finally(() => clearTimeout(timer));
  }
}
