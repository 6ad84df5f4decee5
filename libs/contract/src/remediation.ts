import type { Finding } from './fleet.js';
import type { Problem } from './reports.js';

export type FindingKey = Pick<Finding, 'reason' | 'component' | 'subject' | 'heldBy'>;

/** Returns the problem's `remedy`, with the CLUSTER placeholder replaced by `cluster`. */
export const formatRemediation = (cluster: string, { remedy }: Problem): string =>
  remedy.replace(/\bCLUSTER\b/g, () => cluster);

/** Returns the `remedy` of the problem that matches `findingKey`. The REST API has no `remedy` field on a finding. */
export function findRemediation(cluster: string, findingKey: FindingKey, problems: Problem[]): string | undefined {
  const { reason, component = null, subject = null, heldBy } = findingKey;
  const problem = problems.find(
    (candidate) =>
      candidate.reason === reason &&
      candidate.component === component &&
      candidate.subject === subject &&
      candidate.heldBy === heldBy,
  );
  return problem && formatRemediation(cluster, problem);
}
