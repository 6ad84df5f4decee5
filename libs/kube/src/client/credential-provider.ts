import type { RequestOptions } from 'node:https';
import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../workqueue/clock.js';
import type { KubeConfig } from '#kubeconfig';
import { KubeconfigError } from './kubeconfig-paths.js';
import { loadKubeconfig } from './kubeconfig.js';

const CACHE_TTL_MS = 30_000;
const MIN_RELOAD_INTERVAL_MS = 1000;
const EXEC_PLUGIN_TIMEOUT_MS = 20_000;

export type TlsOptions = Pick<RequestOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;

export interface Credentials {
  headers: Record<string, string>;
  /** Keeps its object identity while its contents are unchanged. */
  tlsOptions: TlsOptions;
}

/** Caches the kubeconfig's credentials, because client-node reads files and creates an HTTPS agent on every call. */
export class CredentialProvider {
  private credentials?: Promise<Credentials>;
  private tlsOptions?: TlsOptions;
  private expiryTime = -Infinity;
  private lastReloadTime = -Infinity;

  constructor(
    private readonly kubeconfigPaths: readonly string[],
    private config: KubeConfig,
    private readonly clock: Clock,
  ) {}

  getCredentials(): Promise<Credentials> {
    if (!this.credentials || this.clock.monotonicNow() > this.expiryTime) {
      this.expiryTime = this.clock.monotonicNow() + CACHE_TTL_MS;
      this.credentials = this.loadCredentials();
      this.credentials.catch(() => (this.expiryTime = this.clock.monotonicNow() + MIN_RELOAD_INTERVAL_MS));
    }
    return this.credentials;
  }

  /** Discards every cached token, and reads the kubeconfig again. Call it after a 401. */
  reloadKubeconfig(): void {
    if (this.clock.monotonicNow() - this.lastReloadTime < MIN_RELOAD_INTERVAL_MS) return;
    this.lastReloadTime = this.clock.monotonicNow();
    const reloadedConfig = loadKubeconfig(this.kubeconfigPaths);
    // current-context may have changed, and another cluster's credentials must not be sent to this server.
    reloadedConfig.setCurrentContext(this.config.getCurrentContext());
    if (reloadedConfig.getCurrentCluster()?.server !== this.config.getCurrentCluster()?.server) return;
    this.config = reloadedConfig;
    this.credentials = undefined;
  }

  private async loadCredentials(): Promise<Credentials> {
    const options: RequestOptions = {};
    const deferredTimeout = Promise.withResolvers<never>();
    const timer = this.clock.setTimeout(
      () => deferredTimeout.reject(new Error(`the exec plugin timed out after ${EXEC_PLUGIN_TIMEOUT_MS} ms`)),
      EXEC_PLUGIN_TIMEOUT_MS,
    );
    try {
      await Promise.race([this.config.applyToHTTPSOptions(options), deferredTimeout.promise]);
    } catch (error) {
      const cause = (error as Error).message.trim();
      throw new KubeconfigError(`Cannot load the kubeconfig's credentials (${cause}): log in again.`);
    } finally {
      timer.cancel();
    }
    const { ca, cert, key, servername, rejectUnauthorized = true } = options;
    const tlsOptions = { ca, cert, key, rejectUnauthorized, ...(servername && { servername }) };
    if (!this.tlsOptions || !isDeepStrictEqual(tlsOptions, this.tlsOptions)) this.tlsOptions = tlsOptions;
    return { headers: buildHeaders(options), tlsOptions: this.tlsOptions };
  }
}

function buildHeaders({ headers, auth }: RequestOptions): Record<string, string> {
  // A token file usually ends in a newline.
  const trimmedHeaders = Object.entries(headers as Record<string, string>).map(
    ([name, value]) => [name, value.trim()] as const,
  );
  return {
    ...(auth && { Authorization: `Basic ${Buffer.from(auth).toString('base64')}` }),
    ...Object.fromEntries(trimmedHeaders),
    accept: 'application/json',
    'user-agent': 'modfleet',
  };
}
