import { inspect } from 'node:util';
import { CANARY_WAVE } from '#test/rollout/spokes.js';
import { buildFinding, StepHarness } from '#test/rollout/step-harness.js';
import { stepRollout } from './step.js';

const UNREACHABLE_FINDINGS = [buildFinding('Unreachable', 'ClusterUnavailable')];
const DEGRADED_FINDINGS = [buildFinding('Degraded', 'NodesUnavailable')];
const APPLY_FAILED_FINDINGS = [buildFinding('Failed', 'ApplyFailed')];
const MINUTE_MS = 60_000;

describe('a cluster', () => {
  test('starts its soak when it becomes Healthy, and restarts it after a regression or an unobserved period', () => {
    const harness = new StepHarness({ rollout: { waves: [CANARY_WAVE] } }).deliverAssignments();
    harness
      .advanceTime(MINUTE_MS)
      .updateCluster('a', { findings: DEGRADED_FINDINGS })
      .advanceTime(1)
      .updateCluster('a', { findings: [] });
    expect(harness.advanceTime(2 * MINUTE_MS - 1).assignedClusters).toEqual([]);
    harness.index.restartSoaks(harness.now);
    expect(harness.advanceTime(2 * MINUTE_MS - 1).assignedClusters).toEqual([]);
    expect(harness.advanceTime(1).assignedClusters).toEqual(['b', 'c']);
  });

  test('passes only when lastSyncTime reaches the end of its soak', () => {
    const harness = new StepHarness({ rollout: { waves: [CANARY_WAVE] } }).deliverAssignments();
    harness.maxSyncTime = harness.now + 2 * MINUTE_MS - 1;
    expect(harness.advanceTime(2 * MINUTE_MS + 10_000).assignedClusters).toEqual([]);
    harness.maxSyncTime += 1;
    expect(harness.advanceTime(harness.context.progress.requeueAt - harness.now).assignedClusters).toEqual(['b', 'c']);
  });

  test('with a zero soak passes regardless of lastSyncTime', () => {
    const harness = new StepHarness({ rollout: { waves: [CANARY_WAVE], soak: '0s' } });
    harness.maxSyncTime = 0;
    expect(harness.deliverAssignments().assignedClusters).toEqual(['b', 'c']);
  });

  test.each([
    [0, 'Halted'],
    [1, 'Progressing'],
    ['33%', 'Halted'],
    ['34%', 'Progressing'],
  ])('that loses one of three nodes, with maxNodeLoss %s, leaves the rollout %s', (maxNodeLoss, phase) => {
    const harness = new StepHarness({ rollout: { waves: [CANARY_WAVE], maxNodeLoss } }).deliverAssignments();
    harness.updateCluster('a', { components: { moduleLoader: { matching: 2, desired: 2, available: 2 } } });
    expect(harness.advanceTime(15 * MINUTE_MS).report.phase).toBe(phase);
  });

  test('that regresses after passing fails only after a whole progressDeadline', () => {
    const harness = new StepHarness({ rollout: { waves: [CANARY_WAVE] } })
      .deliverAssignments()
      .advanceTime(2 * MINUTE_MS);
    harness.deliverAssignments().updateCluster('a', { findings: UNREACHABLE_FINDINGS });
    expect(harness.advanceTime(15 * MINUTE_MS - 1).report.phase).toBe('Progressing');
    expect(harness.advanceTime(1).report).toMatchObject({ phase: 'Halted', failures: [{ cluster: 'a' }] });
  });

  test.each([
    ['Unreachable', UNREACHABLE_FINDINGS],
    ['Idle', [buildFinding('Idle', 'NoMatchingNodes')]],
    ['Degraded', DEGRADED_FINDINGS],
  ])('that was %s before the delivery cannot fail the rollout, and passes only after a soak', (_health, findings) => {
    const harness = new StepHarness({ rollout: { waves: [CANARY_WAVE] } }, { a: { findings } })
      .deliverAssignments()
      .advanceTime(60 * MINUTE_MS);
    expect(harness.report.message).toBe('Wave rest is awaiting approval: no cluster of wave canary has passed');
    expect(harness.updateCluster('a', { findings: [] }).advanceTime(2 * MINUTE_MS).assignedClusters).toEqual([
      'b',
      'c',
    ]);
  });

  test('with no matching node cannot fail the rollout, even if it was still applying an earlier update', () => {
    const settlingSnapshot = { findings: [buildFinding('Progressing', 'Settling')], components: {} };
    const harness = new StepHarness(
      { rollout: { waves: [CANARY_WAVE] } },
      { a: settlingSnapshot },
    ).deliverAssignments();
    harness.updateCluster('a', { findings: [buildFinding('Idle', 'NoMatchingNodes')] });
    expect(harness.advanceTime(60 * MINUTE_MS).report).toMatchObject({ phase: 'AwaitingApproval', failures: [] });
  });

  test('that becomes blocked loses its assignment, and is queued again when it is unblocked', () => {
    const harness = new StepHarness({ rollout: { maxConcurrency: 1 } });
    expect(harness.assignedClusters).toEqual(['a']);
    expect(harness.updateCluster('a', { blocker: buildFinding('Blocked', 'KernelsUnknown') }).assignedClusters).toEqual(
      ['b'],
    );
    expect(harness.updateCluster('a', { blocker: undefined }).assignedClusters).toEqual(['b']);
  });

  test('that is Unreachable and has not applied a halted revision is assigned the stable one', () => {
    const harness = new StepHarness({}, { a: { findings: UNREACHABLE_FINDINGS } });
    harness
      .updateCluster('a', { work: { ...harness.getWork('a'), isApplied: false } })
      .deliverAssignments()
      .updateCluster('b', { findings: APPLY_FAILED_FINDINGS });
    expect([...harness.stepResult.assignments]).toEqual([['a', 'v1']]);
  });
});

describe('a rollout', () => {
  test('requires approval after each wave when container.version changes', () => {
    const versionChange = { change: 'version' } as const;
    const harness = new StepHarness(
      { rollout: { waves: [CANARY_WAVE], soak: '0s' } },
      { a: versionChange, b: versionChange, c: versionChange },
    );
    expect(harness.deliverAssignments().report.message).toMatch(
      /^Wave rest is awaiting approval: container.version changes/,
    );
    expect(harness.requestAction('approve', { wave: 'rest' }).assignedClusters).toEqual(['b', 'c']);
  });

  test('requires approval after a first wave that matches nothing, and keeps an empty Manual wave closed', () => {
    const emptyWave = { name: 'empty', selector: { matchLabels: { ring: 'unused' } }, approval: 'Manual' } as const;
    const harness = new StepHarness({ rollout: { waves: [emptyWave] } });
    expect(harness.report).toMatchObject({
      message: expect.stringMatching(/wave empty matches no cluster/),
      waves: [{ phase: 'Skipped' }, {}],
    });
    expect(harness.updateCluster('b', { labels: { ring: 'unused' } }).assignedClusters).toEqual([]);
    expect(harness.requestAction('approve', { wave: 'empty' }).assignedClusters).toEqual(['b']);
  });

  test('stops the deadline while nodes wait for a version label', () => {
    const harness = new StepHarness({ rollout: { waves: [CANARY_WAVE] } }).deliverAssignments();
    harness
      .updateCluster('a', { isAwaitingVersion: true })
      .advanceTime(60 * MINUTE_MS)
      .updateCluster('a', { findings: DEGRADED_FINDINGS });
    expect(harness.advanceTime(15 * MINUTE_MS - 1).report.phase).toBe('Progressing');
    expect(harness.advanceTime(1).report.phase).toBe('Halted');
  });

  test('tolerates maxFailures', () => {
    const harness = new StepHarness({ rollout: { maxFailures: '34%' } }).deliverAssignments();
    expect(harness.updateCluster('a', { findings: APPLY_FAILED_FINDINGS }).report.phase).toBe('Progressing');
    expect(harness.updateCluster('b', { findings: APPLY_FAILED_FINDINGS }).report.message).toBe(
      'Halted: 2 clusters failed, and maxFailures allows 1 (a: ApplyFailed)',
    );
  });

  test('is not complete while every cluster is blocked, and reports the blocked clusters when it completes', () => {
    const unmappedSnapshot = { blocker: buildFinding('Blocked', 'NoKernelMapping') };
    const harness = new StepHarness(
      { rollout: { soak: '0s' } },
      { a: unmappedSnapshot, b: unmappedSnapshot, c: unmappedSnapshot },
    );
    expect(harness.report.message).toBe('The revision is blocked on every cluster (a: NoKernelMapping)');
    expect(harness.updateCluster('a', { blocker: undefined }).deliverAssignments().report.message).toBe(
      'Revision v2 is rolled out, except to 2 blocked clusters (b: NoKernelMapping)',
    );
  });

  test('waits for a missing image on a healthy cluster', () => {
    const harness = new StepHarness(
      { rollout: { waves: [CANARY_WAVE] } },
      { a: { blocker: buildFinding('Blocked', 'ImageMissing') } },
    );
    expect(harness.advanceTime(60 * MINUTE_MS).report.message).toBe(
      'Wave canary has 0 clusters in flight and 1 waiting (a: ImageMissing)',
    );
  });

  test('whose policy is deleted halts', () => {
    const startCanary = () =>
      new StepHarness({ rollout: { waves: [CANARY_WAVE], maxFailures: 1 } }).deliverAssignments();
    expect(startCanary().setPolicy(undefined).report.message).toMatch(/^Halted: the policy was deleted/);
    const haltedHarness = startCanary().updateCluster('a', { findings: APPLY_FAILED_FINDINGS }).setPolicy(undefined);
    expect([haltedHarness.report.phase, haltedHarness.getFinalRevision('v1'), haltedHarness.assignedClusters]).toEqual([
      'Halted',
      undefined,
      [],
    ]);
    // Deleting the policy removes its companions, which changes the revision ID.
    expect(haltedHarness.setRevision({ id: 'v2-without-companions', moduleId: 'v2' }).report).toMatchObject({
      phase: 'Halted',
      revision: 'v2',
    });
    expect(haltedHarness.setRevision({ id: 'v3', moduleId: 'v3' }).getFinalRevision('v1')).toBe('v3');
  });

  test('that has tolerated a failure halts when its policy is deleted, even if that changes the revision ID', () => {
    const harness = new StepHarness({ rollout: { waves: [CANARY_WAVE], maxFailures: 1 } })
      .deliverAssignments()
      .updateCluster('a', { findings: APPLY_FAILED_FINDINGS });
    harness.setPolicy(undefined, { id: 'v2-without-companions', moduleId: 'v2' });
    expect([harness.report.phase, harness.getFinalRevision('v1'), harness.assignedClusters]).toEqual([
      'Halted',
      undefined,
      [],
    ]);
  });

  test('rolls back only the clusters that it changed, each to its own last revision', () => {
    const harness = new StepHarness(undefined)
      .deliverAssignments()
      .updateCluster('b', { findings: DEGRADED_FINDINGS })
      .updateCluster('c', { findings: DEGRADED_FINDINGS });
    harness
      .setPolicy({ rollout: { waves: [CANARY_WAVE], onFailure: 'Rollback' } })
      .setRevision({ id: 'v3', moduleId: 'v3' });
    harness.deliverAssignments().updateCluster('a', { findings: APPLY_FAILED_FINDINGS });
    expect(['v3', 'v2', undefined].map((revision) => harness.getFinalRevision(revision))).toEqual([
      'v2',
      undefined,
      'v2',
    ]);
    expect(harness.deliverAssignments().getWork('a').revision).toBe('v2');
  });

  test('reassigns its waves only when a label change affects a wave selector', () => {
    const harness = new StepHarness({ rollout: { waves: [CANARY_WAVE] } });
    const { waves } = harness.context.progress;
    expect(harness.updateCluster('b', { labels: { zone: 'east' } }).context.progress.waves).toBe(waves);
    expect(harness.updateCluster('b', { labels: { ring: 'canary' } }).assignedClusters).toEqual(['a', 'b']);
  });

  test('reads as many clusters for one event in a large fleet as in a small one', () => {
    const countReads = (clusterCount: number): number => {
      const clusters = Object.fromEntries(Array.from({ length: clusterCount }, (_, index) => [`x${index}`, {}]));
      const harness = new StepHarness({ rollout: { maxConcurrency: 2, soak: '1s' } }, clusters).deliverAssignments();
      let readCount = 0;
      for (const cluster of harness.index.clusters.values()) {
        for (const key of ['revision', 'blocker', 'labels'] as const) {
          const value = cluster[key];
          if (cluster.name.startsWith('x')) Object.defineProperty(cluster, key, { get: () => (readCount++, value) });
        }
      }
      expect(harness.updateCluster('a', {}).advanceTime(1000).assignedClusters).toEqual(['c', 'x0']);
      return readCount;
    };
    expect(countReads(2000)).toBe(countReads(20));
  });
});

describe('removals', () => {
  test('are admitted up to maxRemovals in any hour', () => {
    const harness = new StepHarness({ maxRemovals: 1 });
    expect(harness.deselectClusters('a').report.heldRemovals).toBe(0);
    expect(harness.advanceTime(60 * MINUTE_MS).deselectClusters('b').report.heldRemovals).toBe(0);
    expect(harness.advanceTime(60 * MINUTE_MS - 1).deselectClusters('c').report.heldRemovals).toBe(1);
  });

  test('are approved only with the current removalsId', () => {
    const harness = new StepHarness({ maxRemovals: 0 }).deselectClusters('a');
    const outdatedId = harness.report.removalsId!;
    harness.deselectClusters('b').requestAction('approve', { removals: outdatedId });
    expect(harness.report.heldRemovals).toBe(2);
    expect(harness.stepResult.actionResults).toMatchObject([
      { rejection: expect.stringContaining(`no longer have removalsId ${outdatedId}`) },
    ]);
    expect(harness.requestAction('approve').report.heldRemovals).toBe(2);
  });

  test('that are held are admitted by an approval, and never by elapsed time', () => {
    const harness = new StepHarness({ maxRemovals: '50%' })
      .deselectClusters('a', 'b', 'c')
      .advanceTime(600 * MINUTE_MS);
    expect([...harness.stepResult.state.removals.heldClusters.keys()]).toEqual(['a', 'b', 'c']);
    const { admissions, heldClusters } = harness.requestAction('approve', { removals: harness.report.removalsId! })
      .stepResult.state.removals;
    const admission = { admittedAt: harness.now };
    expect(Object.fromEntries(admissions)).toEqual({ a: admission, b: admission, c: admission });
    expect(heldClusters.size).toBe(0);
  });
});

describe('stepRollout', () => {
  const createContext = () =>
    new StepHarness({ maxRemovals: 0, rollout: { waves: [CANARY_WAVE] } }).deliverAssignments().deselectClusters('c')
      .context;
  const request = { revision: 'v2', by: 'operator', at: '1' };

  test.each([
    ['a new revision', { latestRevision: { id: 'v3', moduleId: 'v3' } }],
    ['a deleted policy', { policy: undefined }],
    ['a pause', { requests: [{ action: 'pause' as const, ...request }] }],
    ['an undo', { requests: [{ action: 'undo' as const, ...request }] }],
  ])('returns a new state and no assignments for %s, without mutating its context', (_name, changes) => {
    const context = { ...createContext(), ...changes };
    const serializeContext = () => {
      const waitingClusters = context.progress.waves.map((wave) => wave.getClusters('waiting'));
      return inspect([context, waitingClusters], { depth: null });
    };
    const serializedContext = serializeContext();
    const result = stepRollout(context);
    expect(result.state).not.toEqual(context.state);
    expect(result.assignments.size).toBe(0);
    expect(serializeContext()).toBe(serializedContext);
    expect(stepRollout(context)).toEqual(result);
  });
});
