import { PassThrough, Readable } from 'node:stream';
import * as fc from 'fast-check';
import { readJsonBody } from './json-body.js';

const BODY_LIMITS = { maxSizeMiB: 1, maxDepth: 64, maxValues: 1000 };

const readBody = (text: string) => readJsonBody(Readable.from([Buffer.from(text)]), BODY_LIMITS);

const getDepth = (value: unknown): number =>
  typeof value === 'object' && value !== null ? 1 + Math.max(0, ...Object.values(value).map(getDepth)) : 0;

test('the depth limit ignores brackets, quotes and escapes inside strings', async () => {
  const keyArbitrary = fc.string({ unit: fc.constantFrom(...'[]{}"\\a') });
  const wrappersArbitrary = fc.array(fc.tuple(fc.boolean(), keyArbitrary), { minLength: 60, maxLength: 66 });
  const property = fc.property(fc.jsonValue({ maxDepth: 3 }), wrappersArbitrary, async (leafValue, wrappers) => {
    const value = wrappers.reduce<unknown>(
      (innerValue, [isArray, key]) => (isArray ? [key, innerValue] : { [key]: innerValue }),
      leafValue,
    );
    const result = await readBody(JSON.stringify(value)).then(JSON.stringify, ({ kind }) => kind);
    return result === (getDepth(value) > BODY_LIMITS.maxDepth ? 'tooComplex' : JSON.stringify(value));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('accepts maxValues values, and rejects one more', async () => {
  expect(await readBody(JSON.stringify(Array(1000).fill(',')))).toHaveLength(1000);
  await expect(readBody(JSON.stringify(Array(1001).fill(0)))).rejects.toThrow('more than 1000 values');
});

test('rejects an oversized body before its end', async () => {
  const body = new PassThrough();
  body.write(Buffer.alloc(2 ** 20 + 1, ' '));
  await expect(readJsonBody(body, BODY_LIMITS)).rejects.toMatchObject({ kind: 'tooLarge' });
});

test('rejects a body whose connection closes early', async () => {
  const body = new PassThrough();
  const result = readJsonBody(body, BODY_LIMITS);
  body.write('{}');
  body.destroy();
  await expect(result).rejects.toMatchObject({ kind: 'malformed' });
});
