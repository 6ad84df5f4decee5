import { hash } from 'node:crypto';
import { jest } from '@jest/globals';
import { pino } from 'pino';
import { SESSION_TTL_MS, SESSIONS } from '#contract/session.js';
import { KubeError, TYPE_NOT_SERVED } from '#kube/client/api.js';
import { ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS } from '#kube/client/resources.js';
import { SessionCollector } from './session-collector.js';
import { reviewSession } from './session-review.js';

const USER = { username: 'operator', groups: ['operators'] };

const buildObject = (name: string, ageMs: number) => ({
  metadata: { name, uid: name, creationTimestamp: new Date(Date.now() - ageMs).toISOString() },
  spec: { user: USER },
});

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test.each([
  ['a new session', [0, 5000, 5000], USER],
  ['a session at the end of its TTL', [SESSION_TTL_MS, 1e9, 1e9], USER],
  ['an expired session', [SESSION_TTL_MS + 1, 1e9, 1e9], undefined],
  ['no session', [undefined, 1e9, 1e9], undefined],
  ['no policy', [0, undefined, 1e9], undefined],
  ['no binding', [0, 1e9, undefined], undefined],
  ['a session that is older than the policy', [60_000, 30_000, 1e9], undefined],
  ['a session created before the binding was enforced', [60_000, 1e9, 64_000], undefined],
])('reviewSession with %s', async (_, agesMs, expectedUser) => {
  const resources = [SESSIONS, ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS];
  async function getObject(resource, { name }) {
    const ageMs = agesMs[resources.indexOf(resource)];
    const expectedName = resource === SESSIONS ? hash('sha256', 'token') : 'sessions.modfleet.io';
    return ageMs === undefined || name !== expectedName ? undefined : buildObject(name, ageMs);
  }
  expect(await reviewSession({ get: getObject }, 'token')).toEqual(expectedUser);
});

test('a hub without the CRD has no sessions, but an outage is an error', async () => {
  const reviewWithError = (error) => reviewSession({ get: () => Promise.reject(error) }, 'token');
  expect(await reviewWithError(new KubeError(404, TYPE_NOT_SERVED, 'not found'))).toBeUndefined();
  await expect(reviewWithError(new KubeError(503, 'Unavailable', 'outage'))).rejects.toThrow('outage');
});

test('the collector deletes the expired sessions of every page, and no other', async () => {
  const pages = [
    [buildObject('expired-1', SESSION_TTL_MS + 1), buildObject('valid', SESSION_TTL_MS)],
    [buildObject('expired-2', 1e9)],
  ];
  const names = new Set(pages.flat().map(({ metadata }) => metadata.name));
  const kubeApi = {
    list: async (_, options) => ({
      items: pages[options.continue ? 1 : 0],
      metadata: options.continue ? {} : { continue: 'next' },
    }),
    delete: async (_, { name }) => void names.delete(name),
  };
  await new SessionCollector({ authMode: 'kubernetes', kubeApi, log: pino({ level: 'silent' }) }).collectSessions();
  expect([...names]).toEqual(['valid']);
});
