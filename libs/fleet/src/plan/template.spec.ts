import * as fc from 'fast-check';
import { expandTemplate, inspectTemplate, getKernelVariables } from './template.js';

const variables = new Map([...getKernelVariables('5.14.0-427.el9.aarch64+64k'), ['EMPTY', '']]);

test.each([
  ['$KERNEL_FULL_VERSION', '5.14.0-427.el9.aarch64_64k'],
  ['${KERNEL_X}_${KERNEL_Y}_$KERNEL_Z-$KERNEL_XYZ', '5_14_0-5.14.0'],
  ['$KERNEL_X_suffix', ''],
  ['a${NOPE}b', 'ab'],
  ['${NOPE-d} ${NOPE=d} ${NOPE:-d} ${NOPE:=d}', 'd d d d'],
  ['${EMPTY-d}|${EMPTY:-d}|${KERNEL_X:-d}', '|d|5'],
  ['${KERNEL_X+a}|${KERNEL_X:+a}|${NOPE+a}|${NOPE:+a}', 'a|a||'],
  ['${NOPE:-$KERNEL_Y}', '14'],
  ['${NOPE:-v1-rc.2}', 'v1-rc.2'],
  ['$$KERNEL_X $ $_ ${}', '$KERNEL_X $ $_ ${}'],
  ['$constructor', ''],
])('expands %s to %j', (template, expectedText) => expect(expandTemplate(template, variables)).toBe(expectedText));

test('a kernel with fewer than three version components has no variables', () => {
  expect([getKernelVariables('5.14'), getKernelVariables('6.1-rc1').get('KERNEL_XYZ')]).toEqual([undefined, '6.1.rc1']);
});

test('reports required variables and an unclosed brace', () => {
  expect(inspectTemplate('$A ${B} ${C:-d} $$D')).toEqual({ hasUnclosedBrace: false, requiredVariables: ['A', 'B'] });
  expect(inspectTemplate('a:${KERNEL_X').hasUnclosedBrace).toBe(true);
});

test('expansion restores any text whose dollar signs are escaped', async () => {
  const text = fc.string({ unit: fc.constantFrom('$', '{', '}', ':', '-', '+', 'KERNEL_X', 'é', '\n', '&') });
  const property = fc.property(text, (input) => {
    const escapedText = input.split('$').join('$$');
    expect([expandTemplate(escapedText, variables), inspectTemplate(escapedText)]).toEqual([
      input,
      { hasUnclosedBrace: false, requiredVariables: [] },
    ]);
    expect(expandTemplate(input, variables)).not.toContain('undefined');
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});
