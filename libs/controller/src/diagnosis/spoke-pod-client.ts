import { readFile } from 'node:fs/promises';
import { Agent, request, type Dispatcher } from 'undici';
import type { Pod } from '#fleet/diagnosis/pod.js';
import { filterRecords } from '#fleet/model/object.js';
import { ServiceError } from '#fleet/service-error.js';
import { tryParseJson } from '#fleet/text.js';
import type { KubeApi, KubeObject, ListPage, ListScope } from '#kube/client/api.js';
import { SECRETS } from '#kube/client/resources.js';

export interface ClusterProxy {
  url: string;
  /** The CA of the proxy's own certificate. The Secret's `ca.crt` is the spoke's CA, which does not sign it. */
  caFile?: string;
  /** The name of the ManagedServiceAccount's Secret, in each cluster's namespace on the hub. */
  secret: string;
}

interface SpokePodClientOptions {
  api: KubeApi;
  proxy: ClusterProxy;
  cluster: string;
  namespace: string;
  signal: AbortSignal;
}

const PAGE_SIZE = 500;
const MAX_PAGE_BYTES = 32 * 2 ** 20;

/** Lists the pods of one spoke namespace through OCM's cluster-proxy. Each instance serves one diagnosis. */
export class SpokePodClient {
  #token: string | undefined;

  static async createClient(options: SpokePodClientOptions): Promise<SpokePodClient> {
    const ca = options.proxy.caFile && (await readFile(options.proxy.caFile));
    return new SpokePodClient(
      options,
      new Agent({ allowH2: false, connect: ca ? { ca } : {}, maxResponseSize: MAX_PAGE_BYTES }),
    );
  }

  private constructor(
    private readonly options: SpokePodClientOptions,
    private readonly dispatcher: Agent,
  ) {}

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  async *listPods(selectors: Required<Omit<ListScope, 'namespace'>>): AsyncGenerator<Pod> {
    let continueToken = '';
    do {
      const page = await this.#fetchPage({
        ...selectors,
        limit: String(PAGE_SIZE),
        ...(continueToken && { continue: continueToken }),
      });
      yield* filterRecords(page.items);
      continueToken = page.metadata?.continue ?? '';
    } while (continueToken);
  }

  async #fetchPage(query: Record<string, string>): Promise<ListPage<Pod>> {
    let response = await this.#sendRequest(query);
    if (response.statusCode === 401) {
      // The token rotates, and may have done so since we read it.
      await response.body.dump();
      this.#token = undefined;
      response = await this.#sendRequest(query);
    }
    if (response.statusCode !== 200) throw new ServiceError('unavailable', this.#formatHttpError(response.statusCode));
    const page = tryParseJson(await response.body.text()) as ListPage<Pod> | null | undefined;
    if (Array.isArray(page?.items)) return page;
    throw new ServiceError('unavailable', "The cluster-proxy's response is not a pod list: check the proxy's URL.");
  }

  async #sendRequest(query: Record<string, string>): Promise<Dispatcher.ResponseData> {
    const { proxy, cluster, namespace, signal } = this.options;
    this.#token ??= await this.#readToken();
    const url = `${proxy.url.replace(/\/$/, '')}/${encodeURIComponent(cluster)}/api/v1/namespaces/${namespace}/pods`;
    const headers = { authorization: `Bearer ${this.#token}`, accept: 'application/json' };
    return request(url, { query, headers, signal, dispatcher: this.dispatcher });
  }

  async #readToken(): Promise<string> {
    const { api, proxy, cluster } = this.options;
    const ref = { name: proxy.secret, namespace: cluster };
    const token = (await api.get<KubeObject & { data?: { token?: string } }>(SECRETS, ref))?.data?.token;
    if (token) return Buffer.from(token, 'base64').toString().trim();
    throw new ServiceError(
      'unavailable',
      `The hub has no token in Secret ${cluster}/${proxy.secret}: create a ManagedServiceAccount of that name there.`,
    );
  }

  #formatHttpError(status: number): string {
    const { proxy, cluster, namespace } = this.options;
    const account = `ManagedServiceAccount ${proxy.secret}`;
    if (status === 401) return `Cluster ${cluster} rejected the token of ${account}: check that it is being renewed.`;
    if (status === 403) return `Cluster ${cluster} must let ${account} list pods in namespace ${namespace}.`;
    return `The cluster-proxy returned HTTP ${status} for cluster ${cluster}: check its agent on that cluster.`;
  }
}
