import type { ReportParseResult } from '../nodes/parse-report.js';
import { HEARTBEAT_INTERVAL_MS } from '../nodes/report.js';

/** The latest report of a cluster's agent, valid or not. A cluster whose agent is disabled or has never reported has none. */
export type ClusterReport = ReportParseResult & {
  /**
   * When the hub observed this report, in epoch milliseconds on the hub's clock. For a report that predates the process,
   * it is the report's `reportedAt`, limited to the current time.
   */
  receivedAt: number;
};

/** Allows a minute for the agent's pod to restart, and the 60 s status poll interval of the slowest work agents. */
export const REPORT_TIMEOUT_MS = HEARTBEAT_INTERVAL_MS + 2 * 60_000;
