import type { Labels } from '../model/object.js';

/** Set on a work with each new revision. Its value is `REVISION/MATCHING_COUNT/SURPLUS_POD_COUNT[/MEASURED_AT][/loss]`. */
export const NODE_BASELINE_ANNOTATION = 'modfleet.io/node-baseline';

/** A cluster's node and pod counts at the time its revision was delivered. */
export interface NodeBaseline {
  matchingCount: number;
  /** The plugin's `available` in excess of its `desired`. */
  surplusPodCount: number;
  /**
   * The time of the agent's report that had `matchingCount`, in epoch milliseconds on the spoke's clock. Departures count
   * from this time or, if it is undefined, from the work's `deliveredAt`.
   */
  measuredAt?: number | undefined;
  /** Whether a loss began within the progress deadline, and has not ended. */
  hasLoss: boolean;
}

export function encodeNodeBaseline(
  { matchingCount, surplusPodCount, measuredAt, hasLoss }: NodeBaseline,
  revision: string,
): string {
  return [revision, matchingCount, surplusPodCount, measuredAt, hasLoss ? 'loss' : undefined]
    .filter((field) => field !== undefined)
    .join('/');
}

/** Returns undefined unless the annotation names `revision`: an older writer preserves it without updating it. */
export function decodeNodeBaseline(annotations: Labels, revision: string | undefined): NodeBaseline | undefined {
  const match = /^(\w+)\/(\d{1,6})\/(\d{1,6})(?:\/(\d{1,16}))?(\/loss)?$/.exec(
    annotations[NODE_BASELINE_ANNOTATION] ?? '',
  );
  if (!match || match[1] !== revision) return undefined;
  return {
    matchingCount: Number(match[2]),
    surplusPodCount: Number(match[3]),
    measuredAt: match[4] === undefined ? undefined : Number(match[4]),
    hasLoss: match[5] !== undefined,
  };
}
