import * as fc from 'fast-check';
import { parseDuration } from './duration.js';

test.each([
  ['0', 0],
  ['0s', 0],
  ['10m', 600_000],
  ['1h30m', 5_400_000],
  ['1.5s', 1500],
  ['.5s', 500],
  ['250ms', 250],
  ['90d', 7_776_000_000],
])('parses %s', (text, expectedMs) => expect(parseDuration(text)).toBe(expectedMs));

test.each(['', '10', '-1s', '1 m', 'm', '1m ', '1w', '1e3s', '1s1', `${'9'.repeat(30)}h`])('rejects %j', (text) =>
  expect(parseDuration(text)).toBeUndefined(),
);

test('sums the terms, and never returns a negative or infinite duration', async () => {
  const amountArbitrary = fc.nat(10_000);
  const sumProperty = fc.property(
    amountArbitrary,
    amountArbitrary,
    amountArbitrary,
    (hours, minutes, seconds) =>
      parseDuration(`${hours}h${minutes}m${seconds}s`) === (hours * 3600 + minutes * 60 + seconds) * 1000,
  );
  await fc.assert(sumProperty, { seed: 1 });
  const textArbitrary = fc.string({ unit: fc.constantFrom(...'0123456789.-+ehmsdnu ') });
  const finiteProperty = fc.property(textArbitrary, (text) =>
    [parseDuration(text) ?? 0].every((durationMs) => durationMs >= 0 && durationMs < Infinity),
  );
  await fc.assert(finiteProperty, { seed: 1, numRuns: 2000 });
});
