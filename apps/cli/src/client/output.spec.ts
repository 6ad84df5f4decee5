import * as fc from 'fast-check';
import { load, YAML11_SCHEMA } from 'js-yaml';
import { serializeOutput } from './output.js';
import { sanitizeForTerminal, wrapText } from './terminal.js';
import { parseTimeFlag } from './time.js';

const CONTROL_CHARACTER = /[\p{Cc}\p{Bidi_Control}]/u;
const textArbitrary = fc.string({ unit: fc.constantFrom(...'\x1b\x07\x7f\x85\x9b\r\n\t\u202e\u2028[2J "\'\\#:é0y') });

test('sanitizeForTerminal escapes control characters in nested keys and values', async () => {
  const anyTextArbitrary = fc.oneof(textArbitrary, fc.constant('plain'));
  const property = fc.property(anyTextArbitrary, anyTextArbitrary, (name, input) => {
    const [[key, [, value]]] = Object.entries(sanitizeForTerminal({ [name]: ['plain', input] }));
    return !CONTROL_CHARACTER.test(key + value);
  });
  await fc.assert(property, { seed: 1 });
});

test.each(['json', 'yaml'] as const)('%s output has no control characters and round-trips', async (output) => {
  const property = fc.property(textArbitrary, async (message) => {
    const serializedText = `${await serializeOutput({ message }, { server: '', output })}\n`;
    expect(serializedText.replaceAll('\n', '')).not.toMatch(CONTROL_CHARACTER);
    expect(output === 'json' ? JSON.parse(serializedText) : load(serializedText, { schema: YAML11_SCHEMA })).toEqual({
      message,
    });
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('wrapping keeps a quoted command on one line', () => {
  expect(wrapText('Run "modfleet diagnose gpu edge-1" to see why it fails.', 16)).toEqual([
    'Run',
    '"modfleet diagnose gpu edge-1"',
    'to see why it',
    'fails.',
  ]);
});

test('parseTimeFlag accepts a duration or a timestamp with a UTC offset', () => {
  expect(parseTimeFlag('--at', '2027-01-02T10:00+01:00')).toBe('2027-01-02T09:00:00.000Z');
  expect((Date.now() - Date.parse(parseTimeFlag('--at', '1h30m'))) / 60_000).toBeCloseTo(90, 0);
  for (const invalidValue of ['2027-01-02T10:00:00', '2027-01-02', '2027-02-30T10:00:00Z', '10', '99999d', '']) {
    expect(() => parseTimeFlag('--at', invalidValue)).toThrow('--at takes a time');
  }
});
