import type { KubeObject, WatchEvent } from './api.js';
import { type Status, toKubeError } from './status.js';

const NEWLINE = 0x0a;
const EVENT_TYPES = new Set(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']);
/** Several times etcd's maximum object size. */
export const MAX_EVENT_BYTES = 32 * 1024 * 1024;

/** Decodes a watch response: one JSON event per line. It buffers bytes, so a chunk may end inside a UTF-8 character. */
export class WatchDecoder<T> {
  private bufferedChunks: Buffer[] = [];
  private bufferedByteCount = 0;

  constructor(private readonly onEvent: (event: WatchEvent<T>) => void) {}

  write(chunk: Buffer): void {
    let startOffset = 0;
    for (let endOffset = chunk.indexOf(NEWLINE); endOffset >= 0; endOffset = chunk.indexOf(NEWLINE, startOffset)) {
      this.emitEvent(this.completeLine(chunk.subarray(startOffset, endOffset)));
      startOffset = endOffset + 1;
    }
    if (startOffset < chunk.length) this.bufferChunk(chunk.subarray(startOffset));
  }

  end(): void {
    if (this.bufferedByteCount > 0)
      throw new Error(`The watch ended with ${this.bufferedByteCount} bytes of an incomplete event`);
  }

  private bufferChunk(bytes: Buffer): void {
    this.bufferedChunks.push(bytes);
    this.bufferedByteCount += bytes.length;
    if (this.bufferedByteCount > MAX_EVENT_BYTES)
      throw new Error(`A watch event is larger than ${MAX_EVENT_BYTES} bytes`);
  }

  private completeLine(lastBytes: Buffer): string {
    if (this.bufferedByteCount === 0) return lastBytes.toString();
    const line = Buffer.concat([...this.bufferedChunks, lastBytes]).toString();
    this.bufferedChunks = [];
    this.bufferedByteCount = 0;
    return line;
  }

  private emitEvent(line: string): void {
    const event = JSON.parse(line) as WatchEvent<T> | { type: 'ERROR'; object: Status } | null;
    if (event?.type === 'ERROR') throw toKubeError(event.object);
    if (!event || !EVENT_TYPES.has(event.type) || !hasResourceVersion(event.object)) {
      throw new Error('A watch event lacks a known "type" or a numeric "object.metadata.resourceVersion"');
    }
    this.onEvent(event);
  }
}

/** Whether the object or list `value` has a numeric resourceVersion, which the informer compares and resumes from. */
export function hasResourceVersion(value: unknown): boolean {
  const resourceVersion = (value as Partial<KubeObject> | null | undefined)?.metadata?.resourceVersion;
  return typeof resourceVersion === 'string' && /^\d+$/.test(resourceVersion);
}
