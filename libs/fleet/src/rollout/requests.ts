import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { sanitizeText, tryParseJson } from '../text.js';
import { ROLLOUT_ACTIONS, type ActionRequest } from './report.js';

/** On a module's rollout ConfigMap: one request as JSON, sent with kubectl. */
export const REQUEST_ANNOTATION = 'modfleet.io/request';

/** The `by` of a kubectl request that the admission webhook has not signed. */
export const UNVERIFIED_SENDER = 'unknown (kubectl)';

/** A request sent with kubectl. The webhook sets `by`, `at` and `signature`; the sender can also set them. */
export const KubectlRequest = z.strictObject({
  action: z.enum(ROLLOUT_ACTIONS),
  revision: z.string(),
  wave: z.string().optional(),
  removals: z.string().optional(),
  cluster: z.string().optional(),
  toRevision: z.string().optional(),
  by: z.string().optional(),
  at: z.string().optional(),
  signature: z.string().optional(),
});
export type KubectlRequest = z.infer<typeof KubectlRequest>;

/** Returns the key that signs requests, which every replica shares. Undefined if the webhook is disabled. */
export type SigningKeyReader = () => Buffer | undefined;

/** Returns the request in the value of `REQUEST_ANNOTATION`, or the reason that it is invalid. */
export function parseRequestAnnotation(value: string): KubectlRequest | string {
  const document = tryParseJson(value);
  if (document === undefined) return `annotation ${REQUEST_ANNOTATION} is not valid JSON`;
  const { data, error } = KubectlRequest.safeParse(document);
  if (data) return data;
  const { path, message } = error.issues[0]!;
  return sanitizeText([`annotation ${REQUEST_ANNOTATION}`, ...path, message].join(': '));
}

/** Converts a request to the form that the action log stores and compares. */
export function normalizeRequest({
  action,
  revision,
  wave,
  removals,
  cluster,
  toRevision,
  by,
  at,
}: ActionRequest): ActionRequest {
  return {
    action,
    revision: sanitizeText(revision),
    ...(wave && { wave: sanitizeText(wave) }),
    ...(removals && { removals: sanitizeText(removals) }),
    ...(cluster && { cluster: sanitizeText(cluster) }),
    ...(toRevision && { toRevision: sanitizeText(toRevision) }),
    by: sanitizeText(by),
    at: new Date(at).toJSON() ?? new Date(0).toJSON(),
  };
}

/** The HMAC that proves that the webhook set `request.by` and `request.at`. */
export function computeSignature(module: string, request: KubectlRequest, key: Buffer): string {
  const { action, revision, wave, removals, cluster, toRevision, by, at } = request;
  const message = JSON.stringify([module, action, revision, wave, removals, cluster, toRevision, by, at]);
  return createHmac('sha256', key).update(message).digest('base64url');
}

/** Normalizes `request`. `by` becomes `UNVERIFIED_SENDER` unless `signature` is valid, and `at` defaults to `now`. */
export function verifyRequest(
  module: string,
  request: KubectlRequest,
  readSigningKey: SigningKeyReader | undefined,
  now: number,
): ActionRequest {
  const key = request.signature ? readSigningKey?.() : undefined;
  const isSigned = key !== undefined && request.signature === computeSignature(module, request, key);
  const by = (isSigned && request.by) || UNVERIFIED_SENDER;
  return normalizeRequest({ ...request, by, at: request.at ?? new Date(now).toISOString() });
}
