import { buildCompanionConfig, getCompanionUnreadyMessage } from './feedback.js';

const createWorkload = (kind: string, spec: object = {}) => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name: 'side', namespace: 'drivers' },
  spec,
});

/** Evaluates the companion's feedback rules as the work agent does, and returns the unready message for the result. */
function evaluateFeedback(kind: string, spec: object, status: object, generation = 2) {
  const companion = createWorkload(kind, spec);
  const liveObject = { metadata: { generation }, status: { observedGeneration: 2, ...status } };
  const paths = buildCompanionConfig(companion).feedbackRules.flatMap(({ jsonPaths }) => jsonPaths);
  const getValueAtPath = (path: string) =>
    path.split('.').reduce((parent, key) => (key ? parent?.[key] : parent), liveObject);
  return getCompanionUnreadyMessage(companion, new Map(paths.map(({ name, path }) => [name, getValueAtPath(path)])));
}

const createReplicaStatus = (totalCount: unknown, updatedCount: unknown, availableCount: unknown) => ({
  replicas: totalCount,
  updatedReplicas: updatedCount,
  availableReplicas: availableCount,
});
const createDaemonSetStatus = (desiredCount: number, updatedCount: number, availableCount: number) => ({
  desiredNumberScheduled: desiredCount,
  currentNumberScheduled: desiredCount,
  updatedNumberScheduled: updatedCount,
  numberAvailable: availableCount,
});
const PARTITIONED_SPEC = { replicas: 3, updateStrategy: { rollingUpdate: { partition: 2 } } };

it('configures status feedback only for built-in workload kinds', () => {
  expect(buildCompanionConfig(createWorkload('StatefulSet'))).toMatchObject({
    resourceIdentifier: { group: 'apps', resource: 'statefulsets', name: 'side', namespace: 'drivers' },
    feedbackScrapeType: 'Watch',
  });
  for (const unsupportedCompanion of [
    createWorkload('ConfigMap'),
    { ...createWorkload('StatefulSet'), apiVersion: 'apps.kruise.io/v1beta1' },
  ]) {
    expect([
      buildCompanionConfig(unsupportedCompanion),
      getCompanionUnreadyMessage(unsupportedCompanion, new Map()),
    ]).toEqual([undefined, undefined]);
  }
});

it.each([
  ['Deployment', {}, createReplicaStatus(1, 1, 1)],
  ['Deployment', { replicas: 0 }, {}],
  ['DaemonSet', {}, createDaemonSetStatus(3, 3, 3)],
  ['DaemonSet', {}, {}],
  ['DaemonSet', { updateStrategy: { type: 'OnDelete' } }, createDaemonSetStatus(3, 0, 3)],
  ['StatefulSet', PARTITIONED_SPEC, createReplicaStatus(3, 1, 3)],
])('a %s with %j and status %j is ready', (kind, spec, status) => {
  expect(evaluateFeedback(kind, spec, status)).toBeUndefined();
});

it.each([
  ['DaemonSet', {}, { observedGeneration: undefined }, 'has not reported a status yet'],
  [
    'DaemonSet',
    {},
    { ...createDaemonSetStatus(3, 3, 3), observedGeneration: 1 },
    'has not observed its current generation',
  ],
  ['DaemonSet', {}, createDaemonSetStatus(3, 3, 2), 'has 2 of 3 pods available'],
  ['DaemonSet', {}, createDaemonSetStatus(3, 1, 3), 'still has 2 pods of its previous spec'],
  ['Deployment', {}, {}, 'has 0 of 1 pod available'],
  ['Deployment', {}, createReplicaStatus(2, 1, 1), 'still has 1 pod of its previous spec'],
  ['Deployment', {}, createReplicaStatus(1, 1, '1'), 'has 0 of 1 pod available'],
  ['Deployment', {}, createReplicaStatus(-5, 0.5, 1), 'still has 1 pod of its previous spec'],
  ['StatefulSet', PARTITIONED_SPEC, createReplicaStatus(3, 0, 3), 'still has 3 pods of its previous spec'],
])('a %s with %j and status %j %s', (kind, spec, status, message) => {
  expect(evaluateFeedback(kind, spec, status)).toBe(`${kind}/side ${message}`);
});
