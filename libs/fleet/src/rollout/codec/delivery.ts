import type { WorkView } from '../../plan/work-view.js';

/** Set on a work in the same write as a revision. Its value is `REVISION/EPOCH_MS/REPLACED/FALLBACK,FALLBACK`, then `/applied` if `wasApplied`. */
export const DELIVERY_ANNOTATION = 'modfleet.io/delivery';

/** How one cluster got its revision. It is stored on the work, so the rollout state does not grow with the fleet. */
export interface Delivery {
  /** When the work got the revision. Unlike `WorkView.deliveredAt`, a kernel mapping update does not change it. */
  deliveredAt: number;
  replacedRevision: string | undefined;
  /** The cluster's earlier revisions that a rollback may restore, most recent first. */
  fallbackRevisions: readonly string[];
  /** Whether the cluster had applied the revision before the last write, such as a kernel mapping update or a restore. */
  wasApplied: boolean;
}

export function encodeDelivery(revision: string, delivery: Delivery): string {
  const { deliveredAt, replacedRevision = '', fallbackRevisions, wasApplied } = delivery;
  return [revision, deliveredAt, replacedRevision, fallbackRevisions.join()].join('/') + (wasApplied ? '/applied' : '');
}

/** A work whose annotation is missing, malformed or of another revision has no earlier revisions. */
export function decodeDelivery(work: {
  revision: string | undefined;
  deliveredAt: number;
  annotations: Readonly<Record<string, string>>;
}): Delivery {
  const [revision, deliveryTime, replacedRevision, fallbackList, appliedFlag] =
    work.annotations[DELIVERY_ANNOTATION]?.split('/') ?? [];
  const deliveredAt = Number(deliveryTime);
  if (
    revision !== work.revision ||
    fallbackList === undefined ||
    !Number.isSafeInteger(deliveredAt) ||
    deliveredAt <= 0
  )
    return { deliveredAt: work.deliveredAt, replacedRevision: undefined, fallbackRevisions: [], wasApplied: false };
  return {
    deliveredAt,
    replacedRevision: replacedRevision || undefined,
    fallbackRevisions: fallbackList ? fallbackList.split(',') : [],
    wasApplied: appliedFlag === 'applied',
  };
}

/** Whether the cluster has applied the revision of `work`, in this generation or an earlier one. */
export function wasRevisionApplied(work: WorkView): boolean {
  return work.status.isApplied === true || decodeDelivery(work).wasApplied;
}
