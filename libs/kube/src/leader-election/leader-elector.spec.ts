import { pino } from 'pino';
import { MemoryHub } from '#simulator/memory-hub.js';
import type { KubeApi } from '../client/api.js';
import { FakeClock } from '../workqueue/fake-clock.js';
import { LeaderElector } from './leader-elector.js';
import { type Lease, LEASES } from './lease.js';

const LEASE_REF = { name: 'modfleet', namespace: 'default' };

let clock: FakeClock;
let hub: MemoryHub;
/** Every leadership change in order: `+name` on acquisition, `-name` on loss. */
let transitions: string[];
beforeEach(() => {
  clock = new FakeClock();
  hub = new MemoryHub(clock);
  transitions = [];
});

/** Starts a candidate whose requests fail while `network.fault` is set. */
function startCandidate(name: string, identity = name) {
  const network = { fault: undefined as 'dropRequest' | 'dropResponse' | undefined };
  const wrapMethod =
    (method: 'get' | 'create' | 'replace') =>
    async (...args: [never, never]) => {
      const response = network.fault === 'dropRequest' ? undefined : await hub[method](...args);
      if (network.fault) throw new Error(`${method} timed out`);
      return response;
    };
  const api = { get: wrapMethod('get'), create: wrapMethod('create'), replace: wrapMethod('replace') } as KubeApi;
  const onChange = (isLeader: boolean) => transitions.push(`${isLeader ? '+' : '-'}${name}`);
  const elector = new LeaderElector(api, { ...LEASE_REF, clock, identity, log: pino({ enabled: false }), onChange });
  elector.start();
  return { network, elector };
}

const waitForTransitions = (...expectedTransitions: string[]) =>
  clock.advanceUntil(() => expect(transitions).toEqual(expectedTransitions));
const getLease = async () => (await hub.get<Lease>(LEASES, LEASE_REF))!;

async function startLeader() {
  const leader = startCandidate('a');
  await waitForTransitions('+a');
  return leader;
}

test('a renewing leader keeps the Lease beyond its duration, and releases it on stop', async () => {
  const { elector } = await startLeader();
  startCandidate('b');
  await clock.advance(60_000);
  expect(transitions).toEqual(['+a']);
  await elector.stop();
  expect((await getLease()).spec!.holderIdentity).toBe('');
  await clock.advance(500);
  expect(transitions).toEqual(['+a', '-a', '+b']);
  expect((await getLease()).spec).toMatchObject({ holderIdentity: 'b', leaseTransitions: 1 });
});

test.each(['b', 'a'])(
  'a partitioned leader stops leading before a candidate with identity "%s" starts',
  async (identity) => {
    const { network } = await startLeader();
    network.fault = 'dropRequest';
    startCandidate('b', identity);
    await waitForTransitions('+a', '-a', '+b');
    network.fault = undefined;
    await clock.advance(30_000);
    expect(transitions).toEqual(['+a', '-a', '+b']);
  },
);

test('a lost renewal response does not end the leadership', async () => {
  const { network } = await startLeader();
  const { renewTime } = (await getLease()).spec!;
  network.fault = 'dropResponse';
  await clock.advanceUntil(async () => expect((await getLease()).spec!.renewTime).not.toBe(renewTime));
  network.fault = undefined;
  await clock.advance(30_000);
  expect(transitions).toEqual(['+a']);
});

test('deleting a held Lease does not create a second leader', async () => {
  const { network } = await startLeader();
  startCandidate('b');
  await clock.advance(1500);
  network.fault = 'dropRequest';
  await hub.delete(LEASES, LEASE_REF, { uid: (await getLease()).metadata.uid! });
  await waitForTransitions('+a', '-a', '+b');
});

test('a renewTime in the future does not prevent a takeover', async () => {
  const spec = { holderIdentity: 'terminated', leaseDurationSeconds: 2, renewTime: '2999-01-01T00:00:00.000000Z' };
  await hub.create(LEASES, { metadata: LEASE_REF, spec });
  startCandidate('a');
  await clock.advance(2000);
  expect(transitions).toEqual([]);
  await waitForTransitions('+a');
});

test.each([3_600_000, -3_600_000])('a wall clock step of %d ms does not change the leader', async (offsetMs) => {
  await startLeader();
  startCandidate('b');
  await clock.advance(1000);
  clock.stepWallClock(offsetMs);
  await clock.advance(30_000);
  expect(transitions).toEqual(['+a']);
});

test('a leader whose requests fail loses the Lease, acquires it again, and leaves no timer when it stops', async () => {
  const { network, elector } = await startLeader();
  network.fault = 'dropRequest';
  await waitForTransitions('+a', '-a');
  network.fault = undefined;
  await waitForTransitions('+a', '-a', '+a');
  await elector.stop();
  expect([elector.isLeader(), clock.timerCount]).toEqual([false, 0]);
});

test('a leader that resumes from suspension is not leader, before any timer has fired', async () => {
  const { elector } = await startLeader();
  clock.simulateSuspension(9000);
  expect(elector.isLeader()).toBe(false);
  await waitForTransitions('+a', '-a', '+a');
});
