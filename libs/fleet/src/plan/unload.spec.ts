import * as fc from 'fast-check';
import { buildModule, KERNEL } from '#simulator/objects.js';
import { getEligibility } from '../nodes/eligibility.js';
import { Revision } from './revision.js';
import { findUnloadCause } from './unload.js';

const labelsArbitrary = fc.dictionary(fc.constantFrom('a', 'b'), fc.constantFrom('1', '2'));
const taintFields = {
  key: fc.constantFrom('a', 'b'),
  value: fc.constantFrom('', '1'),
  effect: fc.constantFrom('NoSchedule', 'NoExecute', 'PreferNoSchedule'),
};
const tolerationArbitrary = fc.oneof(
  fc.record(taintFields, { requiredKeys: ['key'] }),
  fc.record(
    { key: taintFields.key, effect: taintFields.effect, operator: fc.constant('Exists') },
    { requiredKeys: ['operator'] },
  ),
);
const selectionArbitrary = fc.record({
  selector: labelsArbitrary,
  tolerations: fc.array(tolerationArbitrary, { maxLength: 2 }),
});
const nodeArbitrary = fc.record({
  labels: labelsArbitrary,
  taints: fc.array(fc.record(taintFields), { maxLength: 1 }),
  isReady: fc.constant(true),
});

function findCause(currentSpec, proposedSpec) {
  const renderModuleSpec = (moduleSpec) =>
    Revision.fromModule(buildModule('gpu', { moduleSpec })).renderForKernels([KERNEL]);
  return findUnloadCause(
    renderModuleSpec(proposedSpec),
    { content: renderModuleSpec(currentSpec).content, status: {} },
    { kernels: [KERNEL] },
  );
}

test('an edit that deselects some node has the cause nodeSelection', () =>
  fc.assert(
    fc.property(
      selectionArbitrary,
      selectionArbitrary,
      fc.boolean(),
      fc.array(nodeArbitrary, { minLength: 30 }),
      (currentSpec, edit, keepsSelector, nodes) => {
        const proposedSpec = keepsSelector ? { ...edit, selector: currentSpec.selector } : edit;
        const isMatching = (candidate, spec) => getEligibility(candidate, spec) === 'Matching';
        fc.pre(nodes.some((candidate) => isMatching(candidate, currentSpec) && !isMatching(candidate, proposedSpec)));
        expect(findCause(currentSpec, proposedSpec)).toBe('nodeSelection');
      },
    ),
    { seed: 1 },
  ));

test('an edit that only removes selector entries and adds tolerations has no cause', () =>
  fc.assert(
    fc.property(selectionArbitrary, selectionArbitrary, (currentSpec, { tolerations }) => {
      const selector = Object.fromEntries(Object.entries(currentSpec.selector).slice(1));
      expect(
        findCause(currentSpec, { selector, tolerations: [...tolerations, ...currentSpec.tolerations] }),
      ).toBeUndefined();
    }),
    { seed: 1 },
  ));
