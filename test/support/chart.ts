import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { loadAll } from 'js-yaml';
import type { Manifest } from '#fleet/model/object.js';
import { REPOSITORY_ROOT } from './repository.js';
import type { KubeServer } from './kube-server.js';
import { getResource } from './resources.js';
import { requireTool } from './tools.js';

export const CHART_DIRECTORY = join(REPOSITORY_ROOT, 'charts', 'modfleet');

export interface HelmRelease {
  namespace: string;
  values?: object;
}

/** Runs Helm with `values`, and returns its standard output. Without `server`, its kubeconfig is empty. */
export async function runHelm(args: readonly string[], values?: object, server?: KubeServer): Promise<string> {
  const flags = [`--kubeconfig=${server?.writeKubeconfig() ?? '/dev/null'}`, ...(values ? ['--values=-'] : [])];
  const execution = promisify(execFile)(requireTool('helm'), [...args, ...flags]);
  execution.child.stdin!.on('error', () => undefined).end(JSON.stringify(values));
  return (await execution).stdout;
}

/** Returns the objects of a release named `modfleet`. */
export async function renderChart({ namespace, values = {} }: HelmRelease, flags: string[] = []): Promise<Manifest[]> {
  const text = await runHelm(['template', 'modfleet', CHART_DIRECTORY, `--namespace=${namespace}`, ...flags], values);
  return loadAll(text).flatMap((document) => (document as Manifest | null) ?? []);
}

/** Applies the chart's ServiceAccounts and RBAC objects, and returns a token for the service's account. */
export async function installChartRbac(server: KubeServer, release: HelmRelease): Promise<string> {
  // RBAC does not depend on the TLS provider, and with this one Helm generates no RSA key.
  const values = { tls: { provider: 'openshift' }, ...release.values };
  const [objects] = await Promise.all([renderChart({ ...release, values }), server.createNamespace(release.namespace)]);
  const rbacObjects = objects.filter(({ kind }) => /^(ServiceAccount|(Cluster)?Role(Binding)?)$/.test(kind));
  await Promise.all(rbacObjects.map((object) => server.api.apply(getResource(object), object)));
  return server.createServiceAccountToken('modfleet', release.namespace);
}

/** Sets every option that adds an object or a setting. */
export const ALL_OPTIONS = {
  replicas: 3,
  hub: 'east',
  showAllHubs: true,
  progressGrace: '90s',
  historyRetention: '7d',
  historyMaxSize: '2Gi',
  logLevel: 'debug',
  image: { repository: 'registry.example.com/modfleet', digest: `sha256:${'a'.repeat(64)}`, pullSecrets: ['pull'] },
  database: { secretName: 'database' },
  imageCheck: 'kmm',
  registry: {
    ca: { configMap: 'registry-ca' },
    proxy: 'http://proxy.example.com:3128',
    mirrors: { 'a.example.com/vendor': 'mirror.example.com/a', 'b.example.com': 'mirror.example.com/b' },
    pullSecret: 'site',
  },
  rules: { hostPaths: ['/dev', '/sys'], companionKinds: ['ConfigMap'] },
  prometheus: { url: 'https://thanos.example.com', ca: { configMap: 'thanos-ca' }, token: { secretName: 'thanos' } },
  clusterProxy: { url: 'https://cluster-proxy.example.com', ca: { configMap: 'proxy-ca' }, secretName: 'reader' },
  listenAddress: '::',
  ingress: { enabled: true, host: 'modfleet.example.com', className: 'nginx', tlsSecret: 'public' },
  networkPolicy: { enabled: true, from: [{ namespaceSelector: { matchLabels: { team: 'monitoring' } } }] },
  monitoring: { serviceMonitor: true, alerts: true, grafanaDashboard: true, labels: { release: 'prometheus' } },
  podSecurityContext: { runAsUser: 4321 },
  podLabels: { team: 'drivers' },
  podAnnotations: { note: 'a: b' },
  nodeSelector: { infra: 'true' },
  tolerations: [{ key: 'infra', operator: 'Exists' }],
  extraEnv: [{ name: 'TZ', value: 'UTC' }],
  extraVolumes: [{ name: 'database-ca', secret: { secretName: 'database-ca' } }],
  extraVolumeMounts: [{ name: 'database-ca', mountPath: '/etc/database-ca' }],
};
