import { z } from 'zod';
import { getRemovalsId } from '../removals.js';
import { RECORDED_ACTIONS, type ActionRequest } from '../report.js';
import { KubectlRequest, REQUEST_ANNOTATION } from '../requests.js';
import type { RolloutState } from '../state.js';
import { tryParseJson } from '../../text.js';

const StoredRequests = z.array(
  KubectlRequest.required({ by: true, at: true }).extend({ action: z.enum(RECORDED_ACTIONS) }),
);

/** The requests that are pending on a module's rollout ConfigMap. The next write of the state removes them. */
export interface RequestInbox {
  /** From `data.requests`, to which REST appends after it has authorized the sender. */
  requests: ActionRequest[];
  /** The value of `REQUEST_ANNOTATION`. */
  annotation: string | undefined;
}

export function encodeRequests(requests: readonly ActionRequest[]): string {
  return JSON.stringify(requests);
}

/** A malformed `text` decodes as empty: losing a request leaves the rollout unchanged. */
export function decodeRequests(text = '[]'): ActionRequest[] {
  return StoredRequests.safeParse(tryParseJson(text)).data ?? [];
}

/** The ConfigMap's annotations: the values that a kubectl request needs. Undefined removes an annotation. */
export function buildInboxAnnotations(
  { rollout, removals }: RolloutState,
  rejection: string | undefined,
): Record<string, string | undefined> {
  return {
    [REQUEST_ANNOTATION]: undefined,
    'modfleet.io/revision': rollout.revision,
    'modfleet.io/removals-id': getRemovalsId(removals) ?? undefined,
    'modfleet.io/refusal': rejection,
  };
}
