import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { ResourceKind } from '#fleet/model/names.js';
import { hasStatus, type KubeApi, type KubeObject, type Resource } from '#kube/client/api.js';
import { createConnection, type Connection } from '#kube/client/connection.js';
import { NAMESPACES, SERVICE_ACCOUNTS } from '#kube/client/resources.js';
import { ControlPlane } from './control-plane.js';
import { readChartCrds, getCrd, installCrd, UPSTREAM_KINDS } from './crds.js';
import { buildKubeconfig } from './scripted-api.js';
import { requireTool, type Tool } from './tools.js';

/** The programs that `startKubeServer` requires. */
export const KUBE_TOOLS: readonly Tool[] = ['kube-apiserver', 'etcd', 'kubectl', 'openssl'];

export interface KubeServerOptions {
  /** The KMM and OCM kinds to serve: all by default. `false` installs no CRD, including the chart's. */
  crds?: readonly ResourceKind[] | boolean;
  /** Whether to install the chart's CRDs too. */
  chartCrds?: boolean;
  /** Runs kube-controller-manager, for owner references and the deletion of namespaces. */
  garbageCollector?: boolean;
  apiServerFlags?: readonly string[];
}

/** Starts etcd and kube-apiserver, with RBAC and OwnerReferencesPermissionEnforcement enabled. */
export async function startKubeServer(options: KubeServerOptions = {}): Promise<KubeServer> {
  const server = new KubeServer();
  try {
    await server.start(options);
    return server;
  } catch (error) {
    await server.stop();
    throw error;
  }
}

export class KubeServer extends ControlPlane {
  /** A client with cluster-admin permissions. */
  api!: KubeApi;
  private connection?: Connection;

  async start({ crds = true, garbageCollector, apiServerFlags = [], ...options }: KubeServerOptions): Promise<void> {
    await this.startControlPlane(apiServerFlags);
    this.connection = createConnection(this.writeKubeconfig());
    this.api = this.connection.api;
    const upstreamCrds = (crds === true ? UPSTREAM_KINDS : crds || []).map(getCrd);
    const chartCrds = (options.chartCrds ?? crds !== false) ? readChartCrds() : [];
    await Promise.all([...upstreamCrds, ...chartCrds].map((crd) => installCrd(this.api, crd)));
    await this.createNamespace('default');
    if (garbageCollector) await this.startControllers(['garbage-collector', 'namespace']);
  }

  /** Writes a kubeconfig and returns its path. Pass a proxy's `port` to connect through that proxy. */
  writeKubeconfig(token: string = this.adminToken, port = this.port): string {
    const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority': this.certificates.caFile };
    return this.writePrivateFile(`kubeconfig-${randomUUID()}`, JSON.stringify(buildKubeconfig(cluster, { token })));
  }

  /** Runs kubectl as the admin, and returns its standard output. On failure, the error message includes standard error. */
  async runKubectl(args: readonly string[], stdin?: string): Promise<string> {
    const flags = [`--kubeconfig=${this.writeKubeconfig()}`, `--cache-dir=${join(this.directory, 'kubectl')}`];
    const execution = promisify(execFile)(requireTool('kubectl'), [...flags, ...args], { maxBuffer: 2 ** 28 });
    execution.child.stdin!.on('error', () => undefined).end(stdin);
    return (await execution).stdout;
  }

  /** Does nothing if the namespace exists. */
  createNamespace(name: string): Promise<void> {
    return this.createIfAbsent(NAMESPACES, { metadata: { name } });
  }

  /** Returns a new token for the service account, and creates the account, with no permissions, if it is absent. */
  async createServiceAccountToken(name: string, namespace = 'default'): Promise<string> {
    await this.createIfAbsent(SERVICE_ACCOUNTS, { metadata: { name, namespace } });
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    const responseText = await this.sendRequest(this.url + path, { spec: { expirationSeconds: 86_400 } });
    return (JSON.parse(responseText) as { status: { token: string } }).status.token;
  }

  /** Sets a service account's cluster-wide RBAC rules. An empty list revokes them. */
  async grantRules(name: string, rules: readonly object[], namespace = 'default'): Promise<void> {
    const group = 'rbac.authorization.k8s.io';
    const metadata = { name: `test:${namespace}:${name}` };
    const applyRbacObject = (kind: string, fields: object): Promise<unknown> =>
      this.api.apply(
        { group, version: 'v1', plural: `${kind.toLowerCase()}s` },
        { apiVersion: `${group}/v1`, kind, metadata, ...fields },
      );
    await applyRbacObject('ClusterRole', { rules });
    await applyRbacObject('ClusterRoleBinding', {
      roleRef: { apiGroup: group, kind: 'ClusterRole', ...metadata },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    });
  }

  override async stop(): Promise<void> {
    await this.connection?.close();
    await super.stop();
  }

  private async createIfAbsent(resource: Resource, object: KubeObject): Promise<void> {
    await this.api.create(resource, object).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }

  /** Runs kube-controller-manager. `names` omit the `-controller` suffix. */
  startControllers(names: readonly string[], flags: readonly string[] = []): Promise<void> {
    return this.createDaemon('kube-controller-manager', [
      `--kubeconfig=${this.writeKubeconfig()}`,
      `--controllers=${names.map((name) => `${name}-controller`).join()}`,
      '--leader-elect=false',
      '--secure-port=0',
      ...flags,
    ]).start();
  }
}
