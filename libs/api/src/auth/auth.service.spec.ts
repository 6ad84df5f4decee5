import { jest } from '@jest/globals';
import { pino } from 'pino';
import { KubeError } from '#kube/client/api.js';
import type { ApiOptions } from '../api-options.js';
import { AuthService } from './auth.service.js';
import { PLAN_PERMISSION, READ_PERMISSION } from './permission.js';
import { MAX_AUTH_FAILURES } from './auth-rate-limiter.js';

// The end-to-end tests use a real API server. These cover the time-dependent behaviour, with fake timers.
let hub: {
  state: 'up' | 'down' | 'unresponsive' | number;
  isAllowed: boolean;
  reviewCount: number;
  isTokenExpired?: boolean;
};
let authService: AuthService;

async function createReview(_resource: unknown, { kind, spec }) {
  if (hub.state === 'down') throw new Error('connect ECONNREFUSED');
  if (hub.state === 'unresponsive') await new Promise(() => undefined);
  if (typeof hub.state === 'number') throw new KubeError(hub.state, 'Rejected', 'rejected');
  if (kind !== 'TokenReview') return { status: { allowed: hub.isAllowed } };
  hub.reviewCount++;
  return {
    status: { authenticated: !hub.isTokenExpired && spec.token.startsWith('valid'), user: { username: 'ann' } },
  };
}

beforeEach(() => {
  jest.useFakeTimers();
  hub = { state: 'up', isAllowed: true, reviewCount: 0 };
  authService = new AuthService({
    kubeApi: { create: createReview },
    log: pino({ level: 'silent' }),
  } as unknown as ApiOptions);
});
afterEach(() => jest.useRealTimers());

const isAllowed = async (token: string, permission = READ_PERMISSION, address = '192.0.2.1') =>
  (await authService.authorizeCaller({ token, address }, permission)).isAllowed;

test('concurrent requests with one token share one review, and a revocation takes effect after 30 s', async () => {
  expect(await Promise.all([isAllowed('valid'), isAllowed('valid'), isAllowed('valid')])).toEqual([true, true, true]);
  hub.isAllowed = false;
  jest.advanceTimersByTime(29_000);
  expect([await isAllowed('valid'), hub.reviewCount]).toEqual([true, 1]);
  jest.advanceTimersByTime(1000);
  expect(await isAllowed('valid')).toBe(false);
  hub.state = 'down';
  jest.advanceTimersByTime(5000);
  await expect(isAllowed('valid')).rejects.toMatchObject({ kind: 'unavailable' });
});

test('a new permission takes effect after 5 s', async () => {
  hub.isAllowed = false;
  expect(await isAllowed('valid')).toBe(false);
  hub.isAllowed = true;
  jest.advanceTimersByTime(5000);
  expect(await isAllowed('valid')).toBe(true);
});

test.each(['down', 'unresponsive', 429, 500, 503] as const)(
  'while the hub is %s, a cached token keeps only its read permission, for one hour',
  async (state) => {
    const getOutcome = async (attempt: Promise<boolean>) => {
      const outcomePromise = attempt.catch(({ kind }) => kind);
      await jest.advanceTimersByTimeAsync(10_000);
      return outcomePromise;
    };
    await isAllowed('valid');
    hub.state = state;
    jest.advanceTimersByTime(59 * 60_000);
    expect(await getOutcome(isAllowed('valid'))).toBe(true);
    expect(await getOutcome(isAllowed('valid', PLAN_PERMISSION))).toBe('unavailable');
    expect(await getOutcome(isAllowed('valid-but-new'))).toBe('unavailable');
    jest.advanceTimersByTime(60_000);
    expect(await getOutcome(isAllowed('valid'))).toBe('unavailable');
  },
);

test.each([400, 401, 403])('a review that the hub rejects with %d evicts the cached permission', async (status) => {
  await isAllowed('valid');
  hub.state = status;
  jest.advanceTimersByTime(30_000);
  await expect(isAllowed('valid')).rejects.toThrow('rejected the token review');
  hub.state = 'down';
  await expect(isAllowed('valid')).rejects.toThrow('hub is unavailable');
});

test('a token that fails authentication for any permission gets no outage grace period', async () => {
  await isAllowed('valid');
  hub.isTokenExpired = true;
  expect(await isAllowed('valid', PLAN_PERMISSION)).toBe(false);
  hub.state = 'down';
  jest.advanceTimersByTime(30_000);
  await expect(isAllowed('valid')).rejects.toMatchObject({ kind: 'unavailable' });
});

test('failed attempts block one address for a minute, and successful attempts do not count', async () => {
  for (let index = 0; index < MAX_AUTH_FAILURES; index++) {
    expect([await isAllowed(`valid-${index}`), await isAllowed(`invalid-${index}`)]).toEqual([true, false]);
  }
  await expect(isAllowed('invalid')).rejects.toMatchObject({ status: 429 });
  expect(hub.reviewCount).toBe(2 * MAX_AUTH_FAILURES);
  expect(await isAllowed('valid-elsewhere', READ_PERMISSION, '192.0.2.2')).toBe(true);
  jest.advanceTimersByTime(60_000);
  expect(await isAllowed('valid')).toBe(true);
});
