import { finished, type Readable } from 'node:stream';

export interface JsonBodyLimits {
  maxSizeMiB: number;
  maxDepth: number;
  /** Bounds memory: a parsed empty array or object takes twenty times the bytes of its text. */
  maxValues: number;
}

export class JsonBodyError extends Error {
  constructor(
    readonly kind: 'tooLarge' | 'tooComplex' | 'malformed',
    message: string,
  ) {
    super(message);
  }
}

/** Reads and parses a request body. Rejects with a `JsonBodyError` if it is malformed or exceeds `limits`. */
export async function readJsonBody(body: Readable, limits: JsonBodyLimits): Promise<unknown> {
  const text = await readText(body, limits.maxSizeMiB);
  checkComplexity(text, limits);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new JsonBodyError('malformed', `The body is not JSON: ${(error as Error).message}`);
  }
}

/** Rejects as soon as `maxSizeMiB` is exceeded, then discards further chunks: closing the socket would lose the response. */
function readText(body: Readable, maxSizeMiB: number): Promise<string> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  return new Promise((resolve, reject) => {
    body.on('data', (chunk: Buffer) => {
      byteCount += chunk.length;
      if (byteCount <= maxSizeMiB * 2 ** 20) return void chunks.push(chunk);
      chunks.length = 0;
      reject(new JsonBodyError('tooLarge', `The body is larger than ${maxSizeMiB} MiB`));
    });
    finished(body, (error) => {
      if (error) reject(new JsonBodyError('malformed', 'The connection closed before the end of the body'));
      else resolve(Buffer.concat(chunks.splice(0)).toString());
    });
  });
}

/** Scans the text, because parsing it would already allocate the memory that `maxDepth` and `maxValues` limit. */
function checkComplexity(json: string, { maxDepth, maxValues }: JsonBodyLimits): void {
  let depth = 0;
  let valueCount = 0;
  let isInString = false;
  for (let index = 0; index < json.length; index++) {
    const character = json[index];
    if (character === '\\') index++;
    else if (character === '"') isInString = !isInString;
    else if (isInString) continue;
    else if (character === '}' || character === ']') depth--;
    else if (character === ',' || character === '{' || character === '[') {
      if (character !== ',' && ++depth > maxDepth)
        throw new JsonBodyError('tooComplex', `The body is nested more than ${maxDepth} levels deep`);
      if (++valueCount > maxValues) throw new JsonBodyError('tooComplex', `The body has more than ${maxValues} values`);
    }
  }
}
