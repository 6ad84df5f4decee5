import type { HubQuery } from '#contract/queries.js';
import { ServiceError } from '#fleet/service-error.js';

/** Throws a conflict if `hub` is not `localHub`. `HubService` would otherwise act on a local module of the same name. */
export function assertLocalHub({ hub }: HubQuery, localHub: string): void {
  if (hub === undefined || hub === localHub) return;
  throw new ServiceError('conflict', `This service runs on hub "${localHub}": use the service on hub "${hub}"`);
}
