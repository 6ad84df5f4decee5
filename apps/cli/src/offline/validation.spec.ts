import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { ManifestError } from '#contract/manifest/error.js';
import { parseManifests } from '#contract/manifest/parse.js';
import { DEFAULT_RULES } from '#fleet/validation/report.js';
import { buildWorkload } from '#test/companions.js';
import { buildModule, buildPolicy } from '#simulator/objects.js';
import { toObjectReport } from './report.js';
import { validateManifests } from './validation.js';

test('a corrupted file is either validated or rejected with a ManifestError', async () => {
  const fileArbitrary = fc.constantFrom(
    ...['rollout', 'companions', 'dra'].map((name) => readFileSync(`examples/${name}.yaml`, 'utf8')),
  );
  const syntaxTokens = [
    '',
    '\n',
    '\r',
    '\t',
    ' ',
    '\0',
    '\ufeff',
    '&a ',
    '*a ',
    '<<: ',
    '? ',
    '- ',
    ': ',
    '!!binary ',
    '!!int ',
    '!%C0 ',
    '!!map ',
    '\n---\n',
    '\n...\n',
    '\n%YAML 9\n',
    '__proto__: ',
    ...'[]{}"\'|>#\\',
  ];
  const editArbitrary = fc.tuple(fc.nat(), fc.nat(30), fc.constantFrom(...syntaxTokens));
  let validatedCount = 0;
  const property = fc.asyncProperty(
    fileArbitrary,
    fc.array(editArbitrary, { maxLength: 3 }),
    async (originalText, edits) => {
      const text = edits.reduce((currentText, [position, deleteCount, insertedText]) => {
        const index = position % currentText.length;
        return (
          currentText.slice(0, index) + insertedText + currentText.slice(index + (deleteCount > 15 ? 0 : deleteCount))
        );
      }, originalText);
      try {
        const reports = (await validateManifests(parseManifests(text, 'file'), [], DEFAULT_RULES)).map(toObjectReport);
        for (const { line } of reports.flatMap(({ faults }) => faults)) expect(line).toBeGreaterThan(0);
        validatedCount++;
      } catch (error) {
        if (!(error instanceof ManifestError)) throw error;
      }
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 1500 });
  expect(validatedCount).toBeGreaterThan(500);
});

test.each([
  ['a StatefulSet', (statefulSet) => statefulSet],
  ['a policy', (statefulSet) => buildPolicy('gpu', { companions: [statefulSet] })],
])('a changed immutable field of %s is an error against the previous manifest', async (_, buildObject) => {
  const buildManifests = (serviceName) =>
    parseManifests(JSON.stringify(buildObject(buildWorkload('StatefulSet', { serviceName }))), 'file');
  const [{ report }] = await validateManifests(buildManifests('new'), buildManifests('old'), DEFAULT_RULES);
  expect(report.errors).toMatchObject([{ message: expect.stringContaining('is immutable') }]);
});

test("a module is validated against the previous manifests' policy, if the input has none", async () => {
  const buildVersionedModule = (containerImage) => {
    const container = {
      version: '1',
      modprobe: { moduleName: 'acme' },
      kernelMappings: [{ regexp: '.*', containerImage }],
    };
    return buildModule('gpu', { moduleSpec: { moduleLoader: { container } } });
  };
  const toManifests = (...objects) => objects.flatMap((object) => parseManifests(JSON.stringify(object), 'file'));
  const [{ report }] = await validateManifests(
    toManifests(buildVersionedModule('acme:2')),
    toManifests(buildVersionedModule('acme:1'), buildPolicy('gpu', { rollout: { nodes: {} } })),
    DEFAULT_RULES,
  );
  expect(report.errors).toMatchObject([{ message: expect.stringContaining('must change together') }]);
});
