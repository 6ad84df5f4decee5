import type { Logger } from 'pino';
import type { ValidationRules } from '#fleet/validation/report.js';

/** An abstract class, so that it is also an injection token. */
export abstract class AdmissionOptions {
  abstract readonly host: string;
  abstract readonly port: number;
  /** Contains `tls.crt` and `tls.key`. If undefined, the server does not start. */
  abstract readonly certificateDirectory: string | undefined;
  /** If false, pods are admitted unchanged. */
  abstract readonly injectsSecrets: boolean;
  abstract readonly rules: ValidationRules;
  abstract readonly log: Logger;
}
