import { posix } from 'node:path';
import * as fc from 'fast-check';
import { loadExampleObjects } from '#test/examples.js';
import { EL9 } from '#test/fleet.js';
import { validateStatefulSet } from '../companions/validate.js';
import { toDesiredModule } from '../plan/desired-module.js';
import { formatIssue } from './field.js';
import { validateModule, validateSpokeModule } from './module.js';
import { cleanPath } from './path.js';
import { validatePolicy } from './policy.js';
import { DEFAULT_RULES as rules } from './report.js';

const SEED = 20_270_104;
const objects = loadExampleObjects();
const INJECTION = { 'modfleet.io/inject-secret': '[{"secretName": "licence", "path": "/etc/licence"}]' };

/** Each example module with its policy, with and without the inject-secret annotation. */
const pairs = objects
  .filter(({ kind }) => kind === 'ManagedClusterModule')
  .flatMap((module) => [module, { ...module, metadata: { ...module.metadata, annotations: INJECTION } }])
  .map((module) => ({
    module,
    policy: objects.find(({ kind, metadata }) => kind === 'ModulePolicy' && metadata.name === module.metadata.name),
  }));

const edgeCaseValue = fc.constantFrom(null, '', 0, -1, true, [], {}, [null], [[]], [{}], '${', '(', '\u001b[2J', '\0');
const jsonValue = fc.oneof(
  { arbitrary: edgeCaseValue, weight: 3 },
  fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }),
);
const newKey = fc.constantFrom(
  '__proto__',
  'constructor',
  'containers',
  'volumes',
  'initContainer',
  'dra',
  'sign',
  '\n',
);

function listProperties(value): [object, string][] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...listProperties(value[key])] as [object, string][]);
}

/** A valid pair with one or two mutations, which covers checks that random JSON does not reach. */
const mutatedPair = fc
  .tuple(
    fc.constantFrom(...pairs),
    fc.array(fc.tuple(fc.nat(), jsonValue, fc.option(newKey, { freq: 2 })), { minLength: 1, maxLength: 2 }),
  )
  .map(([pair, mutations]) => {
    const pairCopy = JSON.parse(JSON.stringify(pair));
    const properties = [...listProperties(pairCopy.module), ...listProperties(pairCopy.policy)];
    for (const [index, value, addedKey] of mutations) {
      const [parent, key] = properties[index % properties.length];
      Object.defineProperty(parent, addedKey ?? key, { value, enumerable: true, configurable: true });
    }
    return JSON.parse(JSON.stringify(pairCopy));
  });

function expectPrintableReports(module, policy, previousObject) {
  const issues = [
    validateModule(module, { rules, policy, previousObject, deliveredModule: previousObject }),
    validateSpokeModule(module, { rules, previousObject }),
    validatePolicy(policy, { rules, previousObject }),
    validateStatefulSet(module, { rules, previousObject }),
  ].flatMap(({ errors, warnings }) => [...errors, ...warnings]);
  expect(issues.map(formatIssue).join()).not.toMatch(/\p{Cc}/u);
}

test('the report for arbitrary JSON has no control characters', async () => {
  await fc.assert(fc.property(jsonValue, jsonValue, jsonValue, expectPrintableReports), { seed: SEED, numRuns: 500 });
});

test('the report for an update between mutated examples has no control characters', async () => {
  const property = fc.property(mutatedPair, mutatedPair, ({ module, policy }, previousObject) => {
    expectPrintableReports(module, policy, previousObject.module);
    expectPrintableReports(module, policy, previousObject.policy);
  });
  await fc.assert(property, { seed: SEED, numRuns: 300 });
});

test('every valid mutated module can be rendered', async () => {
  let renderedCount = 0;
  const property = fc.property(mutatedPair, ({ module, policy }) => {
    fc.pre(validateModule(module, { rules }).errors.length === 0);
    const rendering = toDesiredModule(module, policy, rules).revision?.renderForKernels([EL9]);
    if (!rendering) return;
    expect(rendering.content.module.metadata.name).toBe(module.metadata.name);
    renderedCount++;
  });
  await fc.assert(property, { seed: SEED, numRuns: 750 });
  expect(renderedCount).toBeGreaterThan(250);
});

test('a policy with null metadata blocks the module instead of throwing', () => {
  const { module, policy } = pairs.find((pair) => pair.policy);
  expect(toDesiredModule(module, { ...policy, metadata: null }, rules).blocker).toMatchObject({
    reason: 'InvalidSpec',
    message: 'policy: metadata: is required',
  });
});

test('cleanPath equals posix.normalize without the trailing slash', async () => {
  const property = fc.property(fc.string({ unit: fc.constantFrom('/', '.', '..', '/../', 'a') }), (path) => {
    expect(cleanPath(path)).toBe(posix.normalize(path).replace(/(?<=.)\/$/, ''));
  });
  await fc.assert(property, { seed: SEED, numRuns: 2000 });
});
