import { formatPlansMarkdown } from './plan-markdown.js';

const toClusterList = (...clusters) => ({ count: clusters.length, examples: clusters, clusters });

function buildPlan(module, overrides = {}) {
  const clusterListFields = ['gained', 'changed', 'lost', 'unchanged', 'reloading', 'heldRemovals', 'irreversible'];
  const arrayFields = [
    'faults',
    'warnings',
    'immediateWrites',
    'blocked',
    'waiting',
    'unavailableImages',
    'uncoveredKernels',
    'waves',
    'schedule',
  ];
  return {
    ...Object.fromEntries([
      ...clusterListFields.map((name) => [name, toClusterList()]),
      ...arrayFields.map((name) => [name, []]),
    ]),
    module,
    revision: '0123abcd',
    diffs: Array(10).fill({ ...toClusterList('c1'), diff: '+line\n'.repeat(1000) }),
    ...overrides,
  };
}

test("truncates many plans to GitHub's comment limit, and keeps each module's heading and removal count", () => {
  const plans = [...Array(50).keys()].map((index) => buildPlan(`m${index}`));
  const markdown = formatPlansMarkdown([...plans, buildPlan('last', { lost: toClusterList('c1', 'c2') })]);
  expect(markdown.length).toBeLessThanOrEqual(65_536);
  expect(markdown.match(/^### /gm)).toHaveLength(51);
  expect(markdown).toMatch(/^### `m0`[^#]*```diff/);
  expect(markdown).toMatch(/### `last`.*\n\n\*\*2 clusters would lose the driver\.\*\*[^#]*The details do not fit/);
});
