import { PRODUCT_HEADER } from '#contract/product-header.js';
import { ServiceError } from '#fleet/service-error.js';
import { hasKubeconfig } from '#kube/client/kubeconfig-paths.js';
import { IS_KUBECTL_PLUGIN } from '../../plugin.js';
import type { ConnectionOptions } from '../connection.js';
import { printNote } from '../terminal.js';
import { DirectEndpoint } from './direct-endpoint.js';
import type { Endpoint } from './endpoint.js';

/** The default listen address of `modfleet demo` and `modfleet serve`. */
const LOCAL_SERVER_URL = 'http://127.0.0.1:8080';
const PROBE_TIMEOUT_MS = 2000;

/** Applies the order of precedence in docs/cli.md. */
export async function selectEndpoint(options: ConnectionOptions, signal?: AbortSignal): Promise<Endpoint> {
  const { kubeconfig, context, server, token, certificateAuthority } = options;
  if (kubeconfig !== undefined || context !== undefined) return createHubEndpoint(options);
  if (server !== undefined) return new DirectEndpoint(server, options);
  const localEndpoint = new DirectEndpoint(LOCAL_SERVER_URL, options);
  if (token || certificateAuthority || !(IS_KUBECTL_PLUGIN || hasKubeconfig())) {
    if ((await probeServer(localEndpoint, signal)) !== 'otherProgram') return localEndpoint;
    throw new ServiceError(
      'unavailable',
      `The program at ${LOCAL_SERVER_URL} is not modfleet: set --server or --context`,
    );
  }
  if (IS_KUBECTL_PLUGIN) return createHubEndpoint(options);
  // A local service with anonymous access has precedence, so that a command for the demo is not sent to a real hub.
  const probeResult = await probeServer(localEndpoint, AbortSignal.timeout(PROBE_TIMEOUT_MS)).catch(() => undefined);
  if (probeResult !== 'anonymousAccess') return createHubEndpoint(options);
  printNote(
    `Using the modfleet at ${LOCAL_SERVER_URL}. For the kubeconfig's hub, set --context or run kubectl modfleet.`,
  );
  return localEndpoint;
}

/** Imported lazily, because the kubeconfig library is slow to load. */
async function createHubEndpoint(options: ConnectionOptions): Promise<Endpoint> {
  const { HubEndpoint } = await import('./hub-endpoint.js');
  return new HubEndpoint(options);
}

/** Sends an anonymous request with an invalid `limit`, which needs no database. Throws if the connection fails. */
async function probeServer(
  endpoint: Endpoint,
  signal?: AbortSignal,
): Promise<'anonymousAccess' | 'tokenRequired' | 'otherProgram'> {
  const response = await endpoint.sendRequest({ path: '/api/v1/targets?limit=none', isAnonymous: true, signal });
  response.destroy();
  if (response.headers[PRODUCT_HEADER.name] !== PRODUCT_HEADER.value) return 'otherProgram';
  return response.statusCode === 400 ? 'anonymousAccess' : 'tokenRequired';
}
