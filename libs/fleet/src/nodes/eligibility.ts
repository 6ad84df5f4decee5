import { hasLabels } from '../model/label-selector.js';
import type { ModuleSpec } from '../model/module.js';
import type { NodeInfo, Taint } from './input.js';

export type Eligibility = 'Matching' | 'NotSelected' | 'Cordoned' | 'Tainted' | 'NotReady';

export const CORDON_TAINT = 'node.kubernetes.io/unschedulable';
/** KMM adds tolerations for these to every Module. */
const PRESSURE_TAINTS = new Set(['disk', 'memory', 'pid'].map((resource) => `node.kubernetes.io/${resource}-pressure`));
/**
 * These follow from a node's conditions or power state, so they indicate a failure, not an administrator's decision. An
 * autoscaler's deletion taint is not one: every scale-down sets it on a healthy node, which then becomes NotReady.
 */
const FAILURE_TAINTS = new Set([
  ...['not-ready', 'unreachable', 'network-unavailable', 'out-of-service'].map((name) => `node.kubernetes.io/${name}`),
  'node.cloudprovider.kubernetes.io/shutdown',
]);

function isTolerated(taint: Taint, { tolerations }: Pick<ModuleSpec, 'tolerations'>): boolean {
  if (taint.effect === 'PreferNoSchedule') return true;
  if (taint.effect === 'NoSchedule' && PRESSURE_TAINTS.has(taint.key)) return true;
  return (tolerations ?? []).some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

export const toleratesCordon = (spec: Pick<ModuleSpec, 'tolerations'>): boolean =>
  isTolerated({ key: CORDON_TAINT, effect: 'NoSchedule' }, spec);

/** A deliberate exclusion takes precedence over `NotReady`, because maintenance cordons a node and then reboots it. */
export function getEligibility(node: NodeInfo, spec: ModuleSpec): Eligibility {
  if (!hasLabels(node.labels, spec.selector)) return 'NotSelected';
  const taints = node.taints?.filter((taint) => !isTolerated(taint, spec)) ?? [];
  if (taints.some(({ key }) => key === CORDON_TAINT)) return 'Cordoned';
  if (taints.some(({ key }) => !FAILURE_TAINTS.has(key))) return 'Tainted';
  return node.isReady && taints.length === 0 ? 'Matching' : 'NotReady';
}
