import { isDeepStrictEqual } from 'node:util';
import * as fc from 'fast-check';
import { isSameJson } from './json-equality.js';

test('agrees with isDeepStrictEqual on parsed JSON', async () => {
  const { value: valueArbitrary } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(null, 0, '', false),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom('0', 'length', 'toString'), tie('value'), { maxKeys: 2 }),
    ),
  }));
  const jsonArbitrary = valueArbitrary.map((value) => JSON.stringify(value));
  const property = fc.property(jsonArbitrary, jsonArbitrary, (firstJson, secondJson) => {
    const [firstValue, secondValue] = [JSON.parse(firstJson), JSON.parse(secondJson)];
    expect(isSameJson(firstValue, secondValue)).toBe(isDeepStrictEqual(firstValue, secondValue));
    expect(isSameJson(firstValue, JSON.parse(firstJson))).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('an undefined property equals an absent one', () => {
  expect([isSameJson({ hold: undefined }, {}), isSameJson({}, { hold: undefined })]).toEqual([true, true]);
});

test.each(['constructor', 'toString'])('detects the added label %s, which objects also inherit', (label) => {
  expect(isSameJson({ labels: {} }, { labels: { [label]: 'a' } })).toBe(false);
});
