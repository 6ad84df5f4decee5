import * as fc from 'fast-check';
import { findConflict, type ModuleClaim } from './claims.js';
import { resolveClaimConflict, type ClaimRequest } from './conflict-resolution.js';

interface TestRequest extends ClaimRequest {
  isDelivered?: boolean;
  isUndeliverable?: boolean;
}

function createRequest(
  module: string,
  createdAt: number,
  path: string,
  isExclusive: boolean,
  overrides = {},
): TestRequest {
  const mode = isExclusive ? 'single-node-single-writer' : 'single-node-multi-writer';
  const claim: ModuleClaim = { volume: 'device', path, readOnly: false, mode, nodeSelector: {} };
  return { module, createdAt, claims: [claim], ...overrides };
}

/** Maps each blocked module to the module that blocks it. */
function getBlockers(requests: TestRequest[]): Record<string, string> {
  const requestsByModule = new Map(requests.map((request) => [request.module, request]));
  const context = {
    getCandidateModules: () => requestsByModule.keys(),
    getHeldClaims: (module) => (requestsByModule.get(module).isDelivered ? requestsByModule.get(module).claims : []),
    getClaimRequest: (module) => requestsByModule.get(module),
    isDeliverable: (module) => !requestsByModule.get(module).isUndeliverable,
  };
  const blockers = requests.map((request) => [request.module, resolveClaimConflict(request, context)?.subject]);
  return Object.fromEntries(blockers.filter(([, holderModule]) => holderModule));
}

it('grants the claim to the older module, and breaks a tie by name', () => {
  expect(getBlockers([createRequest('a', 2, '/dev', true), createRequest('b', 1, '/dev', false)])).toEqual({ a: 'b' });
  expect(getBlockers([createRequest('a', 1, '/dev', true), createRequest('b', 1, '/dev', false)])).toEqual({ b: 'a' });
});

it('does not reserve a path for an older module that is undeliverable', () => {
  expect(
    getBlockers([createRequest('a', 1, '/dev', true, { isUndeliverable: true }), createRequest('b', 2, '/dev', true)]),
  ).toEqual({});
});

it('does not reserve a path for an older module that is itself blocked', () => {
  const [olderRequest, newerRequest] = [
    createRequest('left', 1, '/dev/a', false),
    createRequest('right', 3, '/dev/b', false),
  ];
  expect(getBlockers([olderRequest, createRequest('all', 2, '/dev', true), newerRequest])).toEqual({ all: 'left' });
});

it('grants only compatible claims, reports a granted module as each blocker, and is stable under delivery', async () => {
  const requestArbitrary = fc.tuple(
    fc.nat(3),
    fc.constantFrom('/dev', '/dev/a', '/dev/a/1', '/dev/b', '/sys'),
    fc.boolean(),
  );
  const property = fc.property(fc.array(requestArbitrary, { minLength: 2, maxLength: 8 }), (requestValues) => {
    const requests = requestValues.map((values, index) => createRequest(`m${index}`, ...values));
    const blockerByModule = getBlockers(requests);
    const grantedRequests = requests.filter(({ module }) => !blockerByModule[module]);
    for (const holderModule of Object.values(blockerByModule)) expect(blockerByModule[holderModule]).toBeUndefined();
    for (const grantedRequest of grantedRequests) {
      expect(
        grantedRequests.filter(
          (otherRequest) => otherRequest !== grantedRequest && findConflict(grantedRequest.claims, otherRequest),
        ),
      ).toEqual([]);
      grantedRequest.isDelivered = true;
      expect(Object.keys(getBlockers(requests))).toEqual(Object.keys(blockerByModule));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
