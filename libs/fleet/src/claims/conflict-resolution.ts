import type { Finding } from '../health/health.js';
import { findConflict, type ModuleClaim } from './claims.js';

export interface ClaimRequest {
  module: string;
  createdAt: number;
  /** The desired claims, which can differ from those that the module's work holds. */
  claims: readonly ModuleClaim[];
}

/** Read access to the held and requested claims of all modules on one cluster. */
export interface ClaimContext {
  /** Returns a superset of the modules that can conflict with `claims`. */
  getCandidateModules(claims: readonly ModuleClaim[]): Iterable<string>;
  getHeldClaims(module: string): readonly ModuleClaim[];
  getClaimRequest(module: string): ClaimRequest | undefined;
  /** Whether `module` could be delivered to the cluster if it had no claim conflict. */
  isDeliverable(module: string): boolean;
}

/**
 * Returns the conflict that blocks `initialRequest`, if any. A delivered module keeps its claims. Among undelivered
 * modules the older one has priority, unless it is itself blocked.
 */
export function resolveClaimConflict(initialRequest: ClaimRequest, context: ClaimContext): Finding | undefined {
  const isGrantedByModule = new Map<string, boolean>();
  const isGranted = (candidate: ClaimRequest): boolean =>
    isGrantedByModule.getOrInsertComputed(
      candidate.module,
      (module) => context.isDeliverable(module) && !findBlockingConflict(candidate),
    );

  function findBlockingConflict(request: ClaimRequest): Finding | undefined {
    const candidateModules = [...context.getCandidateModules(request.claims)]
      .filter((module) => module !== request.module)
      .sort();
    for (const module of candidateModules) {
      const conflict = findConflict(request.claims, { module, claims: context.getHeldClaims(module) });
      if (conflict) return conflict;
    }
    for (const candidate of candidateModules.flatMap((module) => context.getClaimRequest(module) ?? [])) {
      const conflict = isOlder(candidate, request) && findConflict(request.claims, candidate);
      if (conflict && isGranted(candidate)) return conflict;
    }
    return undefined;
  }

  return findBlockingConflict(initialRequest);
}

/** Creation timestamps have one-second resolution, so the module name is the deterministic tie-breaker. */
function isOlder(request: ClaimRequest, otherRequest: ClaimRequest): boolean {
  return request.createdAt === otherRequest.createdAt
    ? request.module < otherRequest.module
    : request.createdAt < otherRequest.createdAt;
}
