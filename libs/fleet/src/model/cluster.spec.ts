import { toClusterView } from './cluster.js';
import { KERNEL_CLAIM } from './names.js';

const createCluster = (value, status = 'True', lastTransitionTime = '2027-01-01T00:00:00Z') => ({
  metadata: { name: 'edge' },
  status: {
    clusterClaims: [{ name: KERNEL_CLAIM, value }],
    conditions: [{ type: 'ManagedClusterConditionAvailable', status, lastTransitionTime }],
  },
});
const NOW = Date.parse('2027-01-02T00:00:00Z');

test('parses the ClusterClaim as a kernel set, regardless of order and line endings', () => {
  expect(toClusterView(createCluster('6.1.0\r\n5.15.0+\n\n5.15.0\n'), NOW).kernels).toEqual(['5.15.0', '6.1.0']);
});

test.each([undefined, '', 7, '5.1.0\0', 'x'.repeat(20_000)].map((value) => [value]))(
  'returns no kernels for an invalid ClusterClaim (%#)',
  (value) => {
    expect(toClusterView(createCluster(value), NOW).kernels).toEqual([]);
  },
);

test('returns the previous view after a heartbeat or a reordered ClusterClaim', () => {
  const previousView = toClusterView(createCluster('5.1.0\n6.1.0'), NOW);
  expect(toClusterView(createCluster('6.1.0\n5.1.0'), NOW + 60_000, previousView)).toBe(previousView);
});

test('sets availableSince from the local clock on a transition, and clamps a future timestamp', () => {
  const offlineView = toClusterView(createCluster('5.1.0', 'Unknown'), NOW);
  expect(offlineView.available).toBe(false);
  expect(toClusterView(createCluster('5.1.0'), NOW + 5, offlineView)).toMatchObject({
    available: true,
    availableSince: NOW + 5,
  });
  expect(toClusterView(createCluster('5.1.0', 'True', '2999-01-01T00:00:00Z'), NOW).availableSince).toBe(NOW);
});
