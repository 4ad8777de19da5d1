/** One HTTP exchange. It never throws: once `read` is over, the fields say how it went. */
export class Connection {
  /** Null if no answer came. */
  status: number | null = null;
  wasAccepted = false;
  /** It was given up because the server sent nothing for too long. */
  wasSilent = false;
  /** Why it broke, in the platform's words. */
  cause = "";
  readonly #closer = new AbortController();
  readonly #signal: AbortSignal;
  readonly #idleTimeoutMs: number | undefined;

  constructor(signal: AbortSignal | null | undefined, idleTimeoutMs: number | undefined) {
    this.#signal = AbortSignal.any([this.#closer.signal, ...(signal ? [signal] : [])]);
    this.#idleTimeoutMs = idleTimeoutMs;
  }

  async *read(request: Request): AsyncGenerator<Uint8Array> {
    try {
      const response = await this.#unlessSilent(fetch(request, { signal: this.#signal }));
      this.status = response.status;
      this.wasAccepted = response.ok;
      const reader = response.ok ? response.body?.getReader() : undefined;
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
    if (this.#idleTimeoutMs === undefined) return answer;
    const timer = setTimeout(() => {
      this.wasSilent = true;
      this.#closer.abort();
    }, this.#idleTimeoutMs);
    return answer.finally(() => clearTimeout(timer));
  }
}
