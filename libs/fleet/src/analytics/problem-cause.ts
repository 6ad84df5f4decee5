import { isSameCause } from '../health/finding-times.js';
import type { Finding, HealthReason, HealthState } from '../health/health.js';
import type { ModuleComponent } from '../model/module.js';

/** The key by which findings of different targets are grouped into one problem. */
export interface ProblemCause {
  state: HealthState;
  reason: HealthReason;
  component: ModuleComponent | null;
  subject: string | null;
  heldBy?: HealthReason;
}

/** The fields of a finding that identify its cause. */
export type CauseFields = Pick<Finding, keyof ProblemCause>;

export function toProblemCause({ state, reason, component, subject, heldBy }: CauseFields): ProblemCause {
  return { state, reason, component: component ?? null, subject: subject ?? null, ...(heldBy && { heldBy }) };
}

/** The `findings` whose state and cause are not in `otherFindings`. */
export function subtractFindings<T extends CauseFields>(findings: T[], otherFindings: CauseFields[]): T[] {
  return findings.filter(
    (finding) =>
      !otherFindings.some((otherFinding) => finding.state === otherFinding.state && isSameCause(finding, otherFinding)),
  );
}
