import type { RolloutReport } from '../report.js';

/** The fields that rows in format version 1 lack. No action is available until the hub's leader records the module again. */
const DEFAULT_REPORT_FIELDS = {
  availableActions: [],
  rollbackRevision: null,
  pendingRollbacks: [],
  rollback: null,
  excusedClusters: [],
  approval: null,
  heldRemovalClusters: [],
  pinnedClusters: 0,
  skippedClusters: [],
  analysis: null,
  warnings: [],
} satisfies Partial<RolloutReport>;

/** A report as stored in PostgreSQL. */
export type StoredRolloutReport = Omit<RolloutReport, keyof typeof DEFAULT_REPORT_FIELDS> & Partial<RolloutReport>;

export function decodeRolloutReport(storedReport: StoredRolloutReport): RolloutReport {
  return { ...DEFAULT_REPORT_FIELDS, ...storedReport };
}
