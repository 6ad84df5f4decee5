import type { HoldReason } from './plan/hold.js';

/** The gauges and counters of one replica. */
export interface ControllerStats {
  isLeader: boolean;
  queueDepth: number;
  writeCount: number;
  writeErrorCount: number;
  watchErrorCount: number;
  /** By module name: the number of targets with each reason in `waitingFor`. */
  holdCounts: ReadonlyMap<string, ReadonlyMap<HoldReason, number>>;
}
