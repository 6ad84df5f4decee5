import { HEARTBEAT_INTERVAL_MS } from './report.js';

const MIN_HEARTBEAT_MS = 10_000;
/** Leaves time for a retry within `HEARTBEAT_INTERVAL_MS`. */
const MAX_HEARTBEAT_MS = HEARTBEAT_INTERVAL_MS - 30_000;

/**
 * Returns a fifth of `specAgeMs`, clamped. A soak passes only on a report sent after it ends, so this bounds the delay.
 */
export function getHeartbeatMs(specAgeMs: number): number {
  return Math.min(Math.max(specAgeMs / 5, MIN_HEARTBEAT_MS), MAX_HEARTBEAT_MS);
}
