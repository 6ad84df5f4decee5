import { SKIP_IMAGE_CHECK_ANNOTATION } from '#fleet/model/names.js';
import type { ImageCheckResult, PermanentCheckError } from '#fleet/plan/image-check-result.js';

export const CHECKING_RESULT: ImageCheckResult = { status: 'checking' };

export const SKIP_CHECK_HINT = `To deliver it unchecked, annotate the module with ${SKIP_IMAGE_CHECK_ANNOTATION}=true`;

export const createMissingResult = (message: string): ImageCheckResult => ({ status: 'missing', message });
export const createPendingResult = (message: string, permanentError?: PermanentCheckError): ImageCheckResult => ({
  status: 'pending',
  message,
  ...(permanentError && { permanentError }),
});
