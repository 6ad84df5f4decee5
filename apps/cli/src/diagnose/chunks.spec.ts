import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { parseDocuments } from '#contract/manifest/parse.js';
import { splitIntoChunks } from './chunks.js';

const createList = (items: object[]) => ({ apiVersion: 'v1', items, kind: 'List' });

const FORMATS: Record<string, (items: object[]) => string> = {
  "kubectl's JSON": (items) => JSON.stringify(createList(items), null, 4),
  'compact JSON': (items) => JSON.stringify(createList(items)),
  'a JSON array': (items) => JSON.stringify(items, null, 2),
  'concatenated JSON': (items) => items.map((item) => JSON.stringify(item, null, 2)).join('\n'),
  'two JSON lists': (items) =>
    JSON.stringify(createList(items.slice(0, 9))) + JSON.stringify(createList(items.slice(9))),
  "kubectl's YAML": (items) => dump(createList(items), { seqNoIndent: true }),
  'indented YAML with CRLF': (items) => dump(createList(items)).replaceAll('\n', '\r\n'),
  'YAML documents': (items) =>
    [createList(items.slice(0, 9)), ...items.slice(9)].map((item) => dump(item)).join('---\n'),
};

async function splitText(text: string, readLength: number, chunkLength?: number) {
  const inputChunks = Array.from({ length: Math.ceil(text.length / readLength) }, (_, index) =>
    text.substr(index * readLength, readLength),
  );
  const chunks = [];
  for await (const chunk of splitIntoChunks(inputChunks, 'pods', chunkLength)) chunks.push(chunk);
  return chunks;
}

const getItems = (documents: unknown[]): unknown[] =>
  documents.flatMap((document) => document?.items ?? document ?? []);

const syntaxText = fc.string({
  unit: fc.constantFrom(...'"\\{}[],a', '\n- ', '\n---\n', '\nitems:\n- b'),
  maxLength: 6,
});
const itemLists = fc.array(fc.record({ name: syntaxText, list: fc.array(syntaxText, { maxLength: 2 }) }), {
  minLength: 30,
  maxLength: 40,
});

it.each(Object.entries(FORMATS))(
  'splits %s into small chunks that contain the same items',
  async (_name, serializeItems) => {
    const property = fc.property(itemLists, fc.integer({ min: 1, max: 90 }), async (items, readLength) => {
      const text = serializeItems(items);
      const chunks = await splitText(text, readLength, 50);
      expect(chunks.flatMap((chunk) => getItems(parseDocuments(chunk.text, 'pods')))).toEqual(items);
      expect(Math.max(...chunks.map((chunk) => chunk.text.length))).toBeLessThan(text.length / 2);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  },
);

it.each(["kubectl's JSON", "kubectl's YAML"])(
  'reports the file line of an error in a later chunk of %s',
  async (format) => {
    const items = Array.from({ length: 50 }, (_, index) => ({ name: `pod-${index}`, node: 'a' }));
    const text = FORMATS[format](items).replace(/"?pod-40"?/, '@');
    const lineNumber = text.split('\n').findIndex((lineText) => lineText.includes('@')) + 1;
    const chunks = await splitText(text, 20, 100);
    const parseChunks = () => chunks.map((chunk) => parseDocuments(chunk.text, 'pods', chunk.lineOffset));
    expect(parseChunks).toThrow(`pods:${lineNumber}: not valid`);
  },
);

it('rejects 33 MiB of text with no split point', async () => {
  await expect(splitText('x'.repeat(33 * 2 ** 20), 2 ** 16)).rejects.toThrow('larger than the limit of 32 MiB');
});
