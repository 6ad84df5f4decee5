import type { Logger } from 'pino';
import type { KubeApi } from '#kube/client/api.js';

/** An abstract class, so that it is also an injection token. */
export abstract class ApiOptions {
  abstract readonly authMode: 'kubernetes' | 'none';
  /** Creates TokenReviews and SubjectAccessReviews. */
  abstract readonly kubeApi: KubeApi;
  /** Contains the build output of the dashboard. */
  abstract readonly dashboardDirectory: string;
  abstract readonly log: Logger;
}
