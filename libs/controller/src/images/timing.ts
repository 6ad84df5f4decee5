/** The delay before the first retry of a check. It doubles up to `MAX_RETRY_DELAY_MS`. */
const INITIAL_RETRY_DELAY_MS = 1000;
const MAX_RETRY_DELAY_MS = 60_000;
/** The maximum age of a registry result that a new revision reuses. */
export const RESULT_TTL_MS = 10_000;
/** How often an existing image is looked up again in its registry. */
export const REGISTRY_REFRESH_MS = 120_000;
/** As `REGISTRY_REFRESH_MS`, but through KMM, where each check starts a pod. */
export const KMM_REFRESH_MS = 3_600_000;
/** An image that has no state from KMM after this long is reported as timed out. */
export const KMM_RESPONSE_TIMEOUT_MS = 30_000;

export function getRetryDelayMs(retryCount: number): number {
  return Math.min(MAX_RETRY_DELAY_MS, INITIAL_RETRY_DELAY_MS * 2 ** retryCount);
}
