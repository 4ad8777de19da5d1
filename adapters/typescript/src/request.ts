/** Whether two renders ask for the same run. A body is known by what it holds, not by which object it is. */

import type { WatchOptions } from "./watch.ts";

/** A request as it was at one moment. Only a stream, which cannot be read twice, is held by its identity. */
export type RequestParts = readonly (string | Uint8Array | Blob | ReadableStream)[];

export function partsOf(url: string | URL | null, { method, json, body }: WatchOptions): RequestParts {
  return [JSON.stringify([url, method, json]), ...bodyParts(body)];
}

/** Whether they differ in anything but the bytes of a blob, which take time to read. */
export function plainlyDiffer(first: RequestParts, second: RequestParts): boolean {
  return first.length !== second.length || first.some((part, i) => partDiffers(part, second[i]));
}

/** For requests that do not plainly differ. A file that can no longer be read has changed. */
export async function blobsDiffer(first: RequestParts, second: RequestParts): Promise<boolean> {
  const read = async (blob: unknown) => new Uint8Array(await (blob as Blob).arrayBuffer());
  try {
    for (const [i, part] of first.entries()) {
      const isNewBlob = part instanceof Blob && part !== second[i];
      if (isNewBlob && partDiffers(await read(part), await read(second[i]))) return true;
    }
    return false;
  } catch {
    return true;
  }
}

function bodyParts(body: WatchOptions["body"]): RequestParts {
  if (body == null) return [];
  if (body instanceof FormData) {
    return [...body].flatMap(([name, value]) => [name, ...bodyParts(value)]);
  }
  if (body instanceof Blob) return [JSON.stringify([body.type, body.size, (body as File).name]), body];
  if (body instanceof ArrayBuffer) return [new Uint8Array(body).slice()];
  if (ArrayBuffer.isView(body))
    return [new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice()];
  return [body instanceof ReadableStream ? body : String(body)];
}

function partDiffers(first: unknown, second: unknown): boolean {
  if (first instanceof Uint8Array && second instanceof Uint8Array) {
    return first.length !== second.length || first.some((byte, i) => byte !== second[i]);
  }
  return first !== second && !(first instanceof Blob && second instanceof Blob);
}
