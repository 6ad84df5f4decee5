import * as fc from 'fast-check';
import { ServiceError } from '../service-error.js';
import { matchesSelector, parseSelector } from './label-selector.js';

const labels = { ring: 'canary', 'example.com/gpu': '' };

test.each([
  ['', true],
  ['ring=canary', true],
  ['ring == canary, example.com/gpu', true],
  ['ring!=canary', false],
  ['region!=eu', true],
  ['example.com/gpu=', true],
  ['ring in (early, canary),!region', true],
  ['ring notin (canary)', false],
  ['constructor', false],
])('%j matches: %s', (text, isMatch) =>
  expect(matchesSelector(labels, { matchExpressions: parseSelector(text) })).toBe(isMatch),
);

test.each(['=a', 'a=b=c', 'a,', 'a in b', 'a in (b', 'a>1', "a='b'"])('rejects %j', (text) => {
  expect(() => parseSelector(text)).toThrow('is not a valid label selector');
});

test('parses arbitrary text into safe keys and values, or throws a ServiceError', async () => {
  const text = fc.string({
    unit: fc.constantFrom('a', 'b.c/d', '=', '!', ',', ' ', '(', ')', ' in ', ' notin ', "'", '\0'),
  });
  const property = fc.property(text, (input) => {
    let tokens;
    try {
      tokens = parseSelector(input).flatMap(({ key, values = [] }) => [key, ...values]);
    } catch (error) {
      return error instanceof ServiceError;
    }
    return tokens.every((token) => /^[\w./ -]*$/.test(token));
  });
  await fc.assert(property, { seed: 1, numRuns: 3000 });
});
