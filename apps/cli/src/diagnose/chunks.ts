import { countNewlines } from '#contract/manifest/split.js';
import { UsageError } from '../exit.js';

/** The pod list of a large cluster can exceed V8's maximum string length, so it is parsed in chunks. */

export interface Chunk {
  /** Self-contained JSON or YAML. A split list is closed in this chunk and reopened in the next. */
  text: string;
  lineOffset: number;
}

/** The complete chunks and the remaining text. The number of newlines is preserved. */
type SplitResult = [chunks: string[], remainingText: string];

const CHUNK_LENGTH = 2 ** 20;
/** The maximum length of a chunk with no split point. It exceeds the maximum size of a Kubernetes object. */
const MAX_CHUNK_LENGTH = 32 * 2 ** 20;

export async function* splitIntoChunks(
  stream: AsyncIterable<string> | Iterable<string>,
  file: string,
  minChunkLength = CHUNK_LENGTH,
): AsyncGenerator<Chunk> {
  let [pendingText, splitLength, lineCount] = ['', minChunkLength, 0];
  const createChunk = (text: string): Chunk => {
    const lineOffset = lineCount;
    lineCount += countNewlines(text);
    return { text, lineOffset };
  };
  for await (const inputText of stream) {
    if ((pendingText += inputText).length < splitLength) continue;
    const [chunkTexts, remainingText] = isJson(pendingText) ? splitJson(pendingText) : splitYaml(pendingText);
    yield* chunkTexts.map(createChunk);
    if (remainingText.length >= MAX_CHUNK_LENGTH)
      throw new UsageError(
        `${file}:${lineCount + 1}: an object is larger than the limit of ${MAX_CHUNK_LENGTH / 2 ** 20} MiB.`,
      );
    // Doubling `splitLength` keeps the total scan time linear in the size of an object.
    [pendingText, splitLength] = [
      remainingText,
      Math.max(minChunkLength, Math.min(2 * remainingText.length, MAX_CHUNK_LENGTH)),
    ];
  }
  yield* (isJson(pendingText) ? splitJson(pendingText).flat() : [pendingText]).map(createChunk);
}

const ITEMS_KEY = /"items"\s*:\s*$/;
const isJson = (text: string): boolean => /^\s*(\[\s*)?\{\s*"/.test(text);

/** Splits after each top-level value (jq prints several), and after the last complete item of an open list. */
function splitJson(text: string): SplitResult {
  const chunks: string[] = [];
  // `listDepth` is the depth of the open list's commas: 1 in a top-level array, 2 in `items`.
  let [startIndex, depth, listDepth, commaIndex] = [0, 0, 0, -1];
  let isBareArray = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') index = findStringEnd(text, index);
    else if (character === ',' && depth === listDepth) [commaIndex, isBareArray] = [index, listDepth === 1];
    else if (character === '{') depth++;
    else if (character === '[') {
      if (++depth === 1 || (depth === 2 && ITEMS_KEY.test(text.slice(Math.max(index - 32, 0), index))))
        listDepth = depth;
    } else if (character === '}' || character === ']') {
      if (depth-- === listDepth) listDepth = 0;
      if (depth === 0) chunks.push(text.slice(startIndex, (startIndex = index + 1)));
    }
  }
  if (commaIndex <= startIndex) return [chunks, text.slice(startIndex)];
  const [listSuffix, listPrefix] = isBareArray ? [']', '['] : [']}', '{"items":['];
  return [[...chunks, text.slice(startIndex, commaIndex) + listSuffix], listPrefix + text.slice(commaIndex + 1)];
}

function findStringEnd(text: string, startIndex: number): number {
  let index = startIndex + 1;
  while (index < text.length && text[index] !== '"') index += text[index] === '\\' ? 2 : 1;
  return index;
}

/** Splits before the last list item, or else before the last document. Nested content has deeper indentation. */
function splitYaml(text: string): SplitResult {
  const documentIndex = Math.max(text.lastIndexOf('\n---'), 0);
  const listMatch = /^items:\s*\n( *)- /m.exec(text.slice(documentIndex));
  const itemIndex = listMatch ? text.lastIndexOf(`\n${listMatch[1]}- `) : -1;
  if (listMatch && itemIndex > documentIndex + listMatch.index + listMatch[0].length)
    return [[text.slice(0, itemIndex)], `items:${text.slice(itemIndex)}`];
  return [[text.slice(0, documentIndex)], text.slice(documentIndex)];
}
