import { parseDuration } from '../duration.js';
import { ServiceError } from '../service-error.js';
import { sanitizeText } from '../text.js';
import { quoteText } from '../validation/field.js';
import type { SilenceMatcher } from './silence.js';

const MAX_DURATION_DAYS = 90;
const MAX_COMMENT_LENGTH = 1000;
/** The limit for each hub. It bounds the cost of every read that applies silences. */
const MAX_ACTIVE_SILENCES = 1000;

export interface SilenceRequest {
  module?: string | null;
  cluster?: string | null;
  comment: string;
  duration?: string;
  /** An RFC 3339 time. */
  expiresAt?: string;
}

export interface SilenceContext {
  now: number;
  activeSilenceCount: number;
  /** Whether the fleet has the module that the request names. */
  hasModule: boolean;
  hasCluster: boolean;
}

export interface NewSilence extends SilenceMatcher {
  comment: string;
  expiresAt: number;
}

/** Returns the silence that `request` describes. Throws a `ServiceError` that names the invalid field. */
export function admitSilence(request: SilenceRequest, context: SilenceContext): NewSilence {
  const silence = {
    ...parseMatcher(request, context),
    comment: parseComment(request.comment),
    expiresAt: parseExpiry(request, context.now),
  };
  if (context.activeSilenceCount < MAX_ACTIVE_SILENCES) return silence;
  throw new ServiceError('conflict', `The hub has reached its limit of ${MAX_ACTIVE_SILENCES} active silences`);
}

function rejectField(field: string, message: string): never {
  throw new ServiceError('invalid', `${field}: ${message}`);
}

/** Rejects an unknown name, since a mistyped one would silence nothing. */
function parseMatcher({ module = null, cluster = null }: SilenceRequest, context: SilenceContext): SilenceMatcher {
  if (module === null && cluster === null) rejectField('module, cluster', 'at least one is required');
  if (module !== null && !context.hasModule) rejectField('module', `no module is named ${quoteText(module)}`);
  if (cluster !== null && !context.hasCluster) rejectField('cluster', `no cluster is named ${quoteText(cluster)}`);
  return { module, cluster };
}

function parseComment(comment: string): string {
  if (comment.length > MAX_COMMENT_LENGTH)
    rejectField('comment', `has ${comment.length} characters, and the limit is ${MAX_COMMENT_LENGTH}`);
  return sanitizeText(comment, MAX_COMMENT_LENGTH) || rejectField('comment', 'must not be empty');
}

function parseExpiry({ duration, expiresAt }: SilenceRequest, now: number): number {
  if ((duration === undefined) === (expiresAt === undefined))
    rejectField('duration, expiresAt', 'exactly one is required');
  const [field, text] = duration === undefined ? ['expiresAt', expiresAt!] : ['duration', duration];
  const durationMs = duration === undefined ? Date.parse(text) - now : parseDuration(text);
  if (durationMs === undefined) rejectField(field, `${quoteText(text)} is not a duration such as 90m, 8h or 7d`);
  if (durationMs >= 1 && durationMs <= MAX_DURATION_DAYS * 86_400_000) return now + Math.round(durationMs);
  return rejectField(field, `${quoteText(text)} must end in the future, and within ${MAX_DURATION_DAYS} days`);
}
