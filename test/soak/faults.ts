import { setTimeout as sleep } from 'node:timers/promises';
import type { SeededRandom } from '#simulator/random.js';
import { waitUntil } from '#test/wait-until.js';
import { NAMESPACE } from '#test/hub.js';
import { runSql } from '#test/postgres.js';
import type { SoakEnvironment } from './environment.js';
import { ROLLOUT_MODULES } from './rollouts/fleet.js';

export interface Fault {
  name: string;
  /** Resolves when the fault has ended. */
  injectFault: FaultInjector;
}

type FaultInjector = (environment: SoakEnvironment, random: SeededRandom) => Promise<unknown>;

/** Longer than the Lease duration. */
const LONG_FAULT_MS = 12_000;
const SHORT_FAULT_MS = 5000;

/** Exceeds the policies' `progressDeadline`. It is an odd number, so that a step also opens or closes the scheduled window. */
export const CLOCK_STEP_MINUTES = 5;

const REPLICA_FAULTS: Record<string, FaultInjector> = {
  'replica killed': (environment) => environment.restartReplica('SIGKILL'),
  'replica stopped': (environment) => environment.restartReplica('SIGTERM'),
  async 'leader suspended'({ longLivedReplica, restartedReplica }) {
    const leader = (await restartedReplica.getMetric('modfleet_leader')) ? restartedReplica : longLivedReplica;
    leader.sendSignal('SIGSTOP');
    await sleep(LONG_FAULT_MS);
    leader.sendSignal('SIGCONT');
  },
};

const HUB_FAULTS: Record<string, FaultInjector> = {
  'hub restarted': ({ hub }) => hub.kube.restartApiServer(),
  'history compacted': ({ hub }) => hub.kube.compactEtcd().then(() => hub.kube.restartApiServer()),
  async 'hub suspended'({ hub }) {
    hub.kube.suspendApiServer();
    await sleep(LONG_FAULT_MS);
    hub.kube.resumeApiServer();
  },
  async 'traffic dropped'({ proxy }) {
    proxy.dropTraffic();
    await sleep(SHORT_FAULT_MS);
    proxy.restoreTraffic();
  },
  'connections reset': ({ proxy }) => Promise.resolve(proxy.resetConnections()),
  'token rotated': (environment) => environment.rotateToken(),
  async 'permission revoked'(environment) {
    const buildPatchArgs = (namespace: string): string[] => [
      'patch',
      'clusterrolebinding/modfleet',
      `--patch=${JSON.stringify({ subjects: [{ kind: 'ServiceAccount', name: 'modfleet', namespace }] })}`,
    ];
    await environment.runKubectl(buildPatchArgs('nonexistent'));
    await sleep(SHORT_FAULT_MS);
    await environment.runKubectl(buildPatchArgs(NAMESPACE));
  },
  async 'requests throttled'(environment) {
    await environment.runKubectl(['apply', '--validate=false', '--filename=-'], REJECT_ALL_FLOW_CONTROL);
    await sleep(SHORT_FAULT_MS);
    await environment.runKubectl(['delete', '--wait=false', '--filename=-'], REJECT_ALL_FLOW_CONTROL);
  },
};

const DATABASE_FAULTS: Record<string, FaultInjector> = {
  'database restarted': ({ hub }) => hub.postgres.restart(),
  async 'database killed'({ hub: { postgres } }) {
    await postgres.kill();
    await sleep(SHORT_FAULT_MS);
    await postgres.start();
  },
  async 'database suspended'({ hub }) {
    const resumeProcesses = await hub.postgres.suspendProcesses();
    await sleep(SHORT_FAULT_MS);
    resumeProcesses();
  },
  async 'database read-only'({ hub: { postgres } }) {
    await postgres.setReadOnly(true);
    await sleep(SHORT_FAULT_MS);
    await postgres.setReadOnly(false);
  },
  'schema dropped': ({ hub }) =>
    waitUntil(() => runSql(hub.databaseUrl, 'DROP SCHEMA public CASCADE; CREATE SCHEMA public')),
};

const STATE_FAULTS: Record<string, FaultInjector> = {
  async 'rollout state lost'(environment, random) {
    const module = random.pickItem(ROLLOUT_MODULES).name;
    environment.history.recordEvent({ type: 'stateLost', module });
    await environment.runKubectl([
      'delete',
      `configmap/modfleet-rollout-${module}`,
      '--ignore-not-found',
      '--wait=false',
    ]);
  },
  async 'clock stepped'(environment, random) {
    environment.stepClock(random.pickItem([-1, 1]) * CLOCK_STEP_MINUTES * 60_000);
    await sleep(SHORT_FAULT_MS);
    environment.stepClock(0);
  },
};

/** The etcd revisions that a restore discards. The resourceVersion stays below its old value until every watch has reconnected. */
const LOST_REVISION_COUNT = 1000;

export const HUB_RESTORE_FAULT: Fault = {
  name: 'hub restored',
  async injectFault({ hub: { kube } }) {
    const restoreEtcd = kube.backUpEtcd();
    await sleep(SHORT_FAULT_MS);
    const request = { method: 'POST', body: JSON.stringify({ key: btoa('/soak') }) };
    for (let revisionIndex = 0; revisionIndex < LOST_REVISION_COUNT; revisionIndex++)
      await (await fetch(`${kube.etcdUrl}/v3/kv/put`, request)).text();
    await restoreEtcd();
  },
};

const toFaults = (injectors: Record<string, FaultInjector>): Fault[] =>
  Object.entries(injectors).map(([name, injectFault]) => ({ name, injectFault }));

const FAULT_CATEGORIES = [
  toFaults(REPLICA_FAULTS),
  [...toFaults(HUB_FAULTS), HUB_RESTORE_FAULT],
  toFaults(DATABASE_FAULTS),
  toFaults(STATE_FAULTS),
];

const FLOW_CONTROL_VERSION = 'flowcontrol.apiserver.k8s.io/v1';
const ALL_RESOURCES = { verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true };

/** A priority level with no concurrency shares, which rejects every ServiceAccount's request with 429. */
const REJECT_ALL_FLOW_CONTROL = {
  apiVersion: 'v1',
  kind: 'List',
  items: [
    {
      apiVersion: FLOW_CONTROL_VERSION,
      kind: 'PriorityLevelConfiguration',
      metadata: { name: 'reject-all' },
      spec: {
        type: 'Limited',
        limited: { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } },
      },
    },
    {
      apiVersion: FLOW_CONTROL_VERSION,
      kind: 'FlowSchema',
      metadata: { name: 'reject-all' },
      spec: {
        matchingPrecedence: 2,
        priorityLevelConfiguration: { name: 'reject-all' },
        rules: [
          { subjects: [{ kind: 'Group', group: { name: 'system:serviceaccounts' } }], resourceRules: [ALL_RESOURCES] },
        ],
      },
    },
  ],
};

/** Picks one to four concurrent faults, at most one of each category. */
export function pickFaults(random: SeededRandom): Fault[] {
  const faults = FAULT_CATEGORIES.filter(() => random.nextBoolean(0.65)).map((category) => random.pickItem(category));
  return faults.length > 0 ? faults : pickFaults(random);
}
