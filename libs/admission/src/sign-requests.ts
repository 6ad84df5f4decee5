import { isDeepStrictEqual } from 'node:util';
import { OWNER_LABEL, POLICIES } from '#fleet/model/names.js';
import {
  computeSignature,
  KubectlRequest,
  parseRequestAnnotation,
  REQUEST_ANNOTATION,
} from '#fleet/rollout/requests.js';
import { Field } from '#fleet/validation/field.js';
import type { AdmissionDecision, AdmissionRequest, PatchOperation } from './review.js';

type RequestSigner = (module: string, request: KubectlRequest) => KubectlRequest;

/** Sets `by` to the authenticated user in each rollout request that an update adds, and signs it with `signingKey`. */
export function decideSigning(review: AdmissionRequest, signingKey: Buffer, now: number): AdmissionDecision {
  const signRequest: RequestSigner = (module, request) => {
    const attributedRequest = { ...request, by: review.userInfo?.username, at: new Date(now).toISOString() };
    return { ...attributedRequest, signature: computeSignature(module, attributedRequest, signingKey) };
  };
  const signObject = review.kind?.kind === POLICIES.kind ? signPolicyRequests : signRequestAnnotation;
  return signObject(new Field(review.object), new Field(review.oldObject), signRequest);
}

function signPolicyRequests(policy: Field, oldPolicy: Field, signRequest: RequestSigner): AdmissionDecision {
  // `at` is ignored: the controller sets it on an unsigned request, and must not be recorded as that request's `by`.
  const pendingRequests = listRequests(oldPolicy).map((request) => request && { ...request, at: undefined });
  const patch = listRequests(policy).flatMap((request, index): PatchOperation[] => {
    if (
      !request ||
      pendingRequests.some((pendingRequest) => isDeepStrictEqual(pendingRequest, { ...request, at: undefined }))
    )
      return [];
    const value = signRequest(policy.at('metadata', 'name').text, request);
    return [{ op: 'replace', path: `/status/requests/${index}`, value }];
  });
  return { patch };
}

/** An invalid request is undefined. The CRD's schema rejects it after this webhook. */
function listRequests(policy: Field): (KubectlRequest | undefined)[] {
  const { value } = policy.at('status', 'requests');
  return Array.isArray(value) ? value.map((request) => KubectlRequest.safeParse(request).data) : [];
}

function signRequestAnnotation(configMap: Field, oldConfigMap: Field, signRequest: RequestSigner): AdmissionDecision {
  const [annotation, oldAnnotation] = [configMap, oldConfigMap].map((object) =>
    object.at('metadata', 'annotations', REQUEST_ANNOTATION),
  ) as [Field, Field];
  if (!annotation.isPresent || annotation.value === oldAnnotation.value) return {};
  const request = parseRequestAnnotation(annotation.text);
  if (typeof request === 'string') return { denial: request };
  const value = JSON.stringify(signRequest(configMap.at('metadata', 'labels', OWNER_LABEL).text, request));
  return { patch: [{ op: 'replace', path: `/metadata/annotations/${REQUEST_ANNOTATION.replace('/', '~1')}`, value }] };
}
