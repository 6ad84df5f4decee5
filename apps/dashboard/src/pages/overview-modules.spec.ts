import type { Module } from '#contract/fleet.js';
import { selectOverviewModules } from './overview-modules';

const createModule = (name: string, overrides = {}) =>
  ({ name, state: 'Healthy', faults: [], rollout: null, ...overrides }) as unknown as Module;
const modules = [
  createModule('a'),
  createModule('b', { rollout: { phase: 'Complete', heldRemovals: 0 } }),
  createModule('failed', { state: 'Failed' }),
  createModule('invalid', { faults: [{}] }),
  createModule('rolled-back', { rollout: { phase: 'RolledBack', heldRemovals: 0 } }),
  createModule('removals', { rollout: { phase: 'Complete', heldRemovals: 3 } }),
];

test.each([
  [6, 'a b failed invalid rolled-back removals'],
  [5, 'a failed invalid rolled-back removals'],
  [1, 'failed invalid rolled-back removals'],
])('with limit %i, the overview omits only low-priority modules', (limit, expected) => {
  expect(
    selectOverviewModules(modules, limit)
      .map(({ name }) => name)
      .join(' '),
  ).toBe(expected);
});
