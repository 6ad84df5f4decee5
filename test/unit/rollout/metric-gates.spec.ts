import { simulateQuery } from '#simulator/demo/metrics.js';
import { CANARY_WAVE } from '#test/rollout/spokes.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const GATE = { name: 'errors', query: 'sum(errors{cluster="$CLUSTER"})', max: 0 };
const ROLLOUT = {
  waves: [CANARY_WAVE],
  soak: '8s',
  progressDeadline: '20s',
  onFailure: 'Rollback' as const,
  analysis: [GATE],
};

let getValue: (cluster: string) => number | undefined;
let queries: string[];

const metricSource = {
  async runQuery(query: string) {
    queries.push(query);
    return simulateQuery(query, getValue);
  },
};

async function startRollout(options = { metricSource }) {
  queries = [];
  await startEnvironment(options);
  await module.installStableRevision({ rollout: ROLLOUT });
  await module.applyModule('v2');
}
afterEach(stopEnvironment);

const waitForMeasurement = (measurement) =>
  module.waitForRollout({ analysis: { measurements: [{ cluster: 'c1', gate: 'errors', ...measurement }] } });

describe('a metric gate', () => {
  test('passes every wave while its value is within the limit, with one query for each wave, and none once the rollout ends', async () => {
    getValue = () => 0;
    await startRollout();
    await module.waitForRollout({ phase: 'Complete', analysis: { clusters: { Passed: 4, Failed: 0, Unknown: 0 } } });
    const clusterCounts = queries.map((query) => simulateQuery(query, getValue).length);
    expect(new Set(clusterCounts)).toEqual(new Set([1, 3]));
    await advanceClock(60_000);
    expect(queries).toHaveLength(clusterCounts.length);
  });

  test('rolls back a revision with full counts at its deadline, and reports the value', async () => {
    getValue = () => 3;
    await startRollout();
    const message = 'Metric gate errors measured 3, above max 0';
    expect(await waitForMeasurement({ outcome: 'Failed', value: 3 })).toMatchObject({
      phase: 'Progressing',
      message: expect.stringContaining(`(c1: ${message})`),
    });
    await module.waitForTarget('c1', 'Healthy/Available');
    await module.waitForRollout({ phase: 'RolledBack', failures: [{ cluster: 'c1', message }] });
    expect(await module.getWorkGenerations()).toEqual([expect.any(Number), 1, 1, 1]);
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
  });

  test('prevents a revision from becoming stable on health alone, when every cluster was excused', async () => {
    getValue = () => 3;
    await startEnvironment({ metricSource });
    queries = [];
    await module.applyModule('unloadable');
    await module.waitForTarget('c4', 'Degraded/NodesUnavailable');
    await module.applyPolicy({ rollout: { ...ROLLOUT, waves: [] } });
    await module.applyModule('v2');
    await module.waitForTags('v2 v2 v2 v2');
    await module.waitForTarget('c4', 'Healthy/Available');
    await advanceClock(30_000);
    expect(await module.waitForRollout({ phase: 'Complete' })).toMatchObject({ lastGood: null });
  });

  test('restarts the soak after a violation', async () => {
    getValue = () => 0;
    await startRollout();
    await waitForMeasurement({ outcome: 'Passed' });
    await advanceClock(3000);
    getValue = () => 1;
    await advanceClock(1500);
    getValue = () => 0;
    await advanceClock(7500);
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
    await module.waitForTags('v2 v2 v2 v2');
  });

  const throwError = () => {
    throw new Error('connect ECONNREFUSED');
  };
  test.each([
    ['the query returned no data', () => undefined],
    ['spec.rollout.analysis[0].query failed: connect ECONNREFUSED', throwError],
  ])('neither passes nor fails a cluster while %s', async (cause, getMissingValue) => {
    getValue = getMissingValue;
    await startRollout();
    await advanceClock(40_000);
    const report = await waitForMeasurement({ outcome: 'Unknown', value: null });
    expect(report).toMatchObject({ phase: 'Progressing', message: expect.stringContaining(cause) });
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
    getValue = () => 0;
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('stops the deadline while it has no value', async () => {
    getValue = () => undefined;
    await startRollout();
    await advanceClock(40_000);
    getValue = () => 1;
    await advanceClock(2000);
    getValue = () => 0;
    await module.waitForRollout({ phase: 'Complete', failures: [] });
  });

  test('starts the soak again after a halt, during which it is not measured', async () => {
    getValue = () => 0;
    await startRollout();
    await module.applyPolicy({ rollout: { ...ROLLOUT, waves: [{ name: 'canary', size: 2 }], onFailure: 'Halt' } });
    await module.waitForRollout({ analysis: { clusters: { Passed: 2 } } });
    environment.setSpokeBehavior('c1', { applyError: 'denied' });
    await module.waitForRollout({ phase: 'Halted' });
    await advanceClock(10_000);
    await module.submitAction('skip', { cluster: 'c1' });
    await advanceClock(5000);
    expect(await module.getTags()).toBe('v2 v2 v1 v1');
    await module.waitForTags('v2 v2 v2 v2');
  });

  test('passes no cluster without a Prometheus URL, until it is removed from the policy', async () => {
    await startRollout({ metricSource: undefined });
    await advanceClock(30_000);
    await module.waitForRollout({ message: expect.stringContaining('MODFLEET_PROMETHEUS_URL is not set') });
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
    await module.applyPolicy({ rollout: { ...ROLLOUT, analysis: [] } });
    await module.waitForRollout({ phase: 'Complete', analysis: null });
  });

  test('blocks the module while its query is invalid, and still applies after a restart', async () => {
    getValue = () => 3;
    await startRollout();
    await waitForMeasurement({ outcome: 'Failed' });
    await module.applyPolicy({ rollout: { ...ROLLOUT, analysis: [{ ...GATE, query: 'sum(' }] } });
    await environment.restartController();
    await advanceClock(30_000);
    expect((await module.waitForTarget('c2', 'Blocked/InvalidSpec')).message).toContain(
      'spec.rollout.analysis[0].query',
    );
    await module.applyPolicy({ rollout: ROLLOUT });
    await module.waitForRollout({ phase: 'RolledBack' });
    expect(await module.getWorkGenerations()).toEqual([expect.any(Number), 1, 1, 1]);
  });
});
