import * as fc from 'fast-check';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { FleetProjection } from './fleet-projection.js';

const clusterArbitrary = fc.constantFrom(...'abcdefgh');
const createUnmappedFinding = (nodeCount: number) =>
  createFinding('Degraded', 'KernelUnmapped', { nodes: nodeCount, message: `${nodeCount} nodes` });
const attributesArbitrary = fc.record({
  kernels: fc.subarray(['6.1.0']),
  labels: fc.constantFrom({}, { site: 'oslo' }),
});
const editArbitrary = fc.oneof(
  fc.record({ cluster: clusterArbitrary, attributes: attributesArbitrary }),
  fc.record({
    cluster: clusterArbitrary,
    findings: fc.array(fc.nat(3).map(createUnmappedFinding), { maxLength: 1 }),
    changedAt: fc.nat(5),
  }),
  fc.record({ cluster: clusterArbitrary }),
);

test('incrementally updated problems and kernels equal those computed from scratch', async () => {
  const property = fc.property(
    fc.array(fc.array(editArbitrary, { maxLength: 4 }), { minLength: 20, maxLength: 40 }),
    (batches) => {
      const [fleet, projection] = [new ObservedFleet(), new FleetProjection()];
      for (const edits of batches) {
        for (const { cluster, attributes, findings, changedAt } of edits) {
          const key = `gpu/${cluster}`;
          const previousTarget = fleet.targets.get(key);
          const hasSameHealth = previousTarget?.findings.length === findings?.length;
          if (attributes) fleet.setCluster(cluster, attributes);
          else if (findings)
            fleet.setTarget('gpu', cluster, findings, {
              changedAt: hasSameHealth ? previousTarget.changedAt : changedAt,
            });
          else fleet.deleteEntry('targets', key);
          projection.setCluster(cluster, fleet.clusters.get(cluster));
          projection.setTarget(key, fleet.targets.get(key));
        }
        projection.takeBatch();
        const rebuiltProjection = new FleetProjection();
        fleet.clusters.forEach((value, name) => rebuiltProjection.setCluster(name, value));
        fleet.targets.forEach((value, key) => rebuiltProjection.setTarget(key, value));
        rebuiltProjection.takeBatch();
        expect(projection.digests.problems).toEqual(rebuiltProjection.digests.problems);
        expect(projection.digests.kernels).toEqual(rebuiltProjection.digests.kernels);
      }
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 100 });
});
