import { getBOMEncoding, legacyHookDecode, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { UsageError } from '../exit.js';

const STDIN = '-';
const MANIFEST_FILE = /\.(ya?ml|json)$/i;

export const getDisplayName = (file: string): string => (file === STDIN ? '<stdin>' : file);

/** Returns `path`, or for a directory its YAML and JSON files recursively, excluding hidden entries. */
export async function listFiles(path: string): Promise<string[]> {
  const isDirectory = path !== STDIN && (await stat(path).catch(createReadErrorHandler(path))).isDirectory();
  return isDirectory ? listDirectory(path) : [path];
}

async function listDirectory(directory: string): Promise<string[]> {
  const entries = await readdir(directory, { withFileTypes: true }).catch(createReadErrorHandler(directory));
  const paths = entries.map(async (entry) => {
    if (entry.name.startsWith('.')) return [];
    const path = join(directory, entry.name);
    return entry.isDirectory() ? listDirectory(path) : MANIFEST_FILE.test(path) ? [path] : [];
  });
  return (await Promise.all(paths)).flat().sort();
}

/** Decodes `file` as UTF-8, or by its byte order mark, as kubectl does. */
export async function readText(file: string, maxBytes: number): Promise<string> {
  const bytes = await readBytes(file, maxBytes).catch(createReadErrorHandler(file));
  if (!bytes) throw new UsageError(`${getDisplayName(file)} is larger than the limit of ${maxBytes / 2 ** 20} MiB.`);
  return legacyHookDecode(bytes);
}

/** Like `readText`, but yields the text in chunks and has no size limit. */
export async function* streamText(file: string): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  try {
    for await (const chunk of openStream(file)) {
      decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? 'utf-8');
      yield decoder.decode(chunk, { stream: true });
    }
  } catch (error) {
    createReadErrorHandler(file)(error as Error);
  }
}

const openStream = (file: string): AsyncIterable<Buffer> => (file === STDIN ? process.stdin : createReadStream(file));

/** Returns undefined if `file` exceeds `maxBytes`. Bytes are counted while reading, because a pipe has no size. */
async function readBytes(file: string, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of openStream(file)) {
    if ((byteCount += chunk.length) > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

const createReadErrorHandler =
  (path: string) =>
  (error: NodeJS.ErrnoException): never => {
    const [, cause = error.message] = getSystemErrorMap().get(error.errno ?? 0) ?? [];
    throw new UsageError(`cannot read ${getDisplayName(path)}: ${cause}.`);
  };
