// The CLI loads this file for every command, to build its help. It must not import zod or the service.
import { DEFAULT_RULES } from '#fleet/validation/report.js';

/** The command-line flag and environment variable of one setting. `settings.ts` has the schema of its value. */
export interface Flag {
  description: string;
  /** Unparsed, as on a command line. */
  defaultValue?: string;
  /** Overrides the variable name that `getVariableName` derives from the key. */
  variableName?: string;
}

/** Unparsed values by setting key, from flags or environment variables. */
export type FlagValues = Readonly<Record<string, string | undefined>>;

export const SERVE_FLAGS = {
  databaseUrl: { variableName: 'DATABASE_URL', description: 'PostgreSQL URL (default: an embedded PostgreSQL)' },
  dataDir: { description: 'data directory of the embedded PostgreSQL (default: ~/.local/share/modfleet)' },
  host: { defaultValue: '127.0.0.1', description: 'listen address of REST and the webhook' },
  port: { defaultValue: '8080', description: 'port of REST and the dashboard' },
  tlsCertDir: { description: 'directory with tls.crt and tls.key, to serve REST over TLS' },
  plainHttp: { defaultValue: 'false', description: 'allow REST without TLS on a non-loopback address' },
  auth: { defaultValue: 'kubernetes', description: 'kubernetes, or none on a loopback address' },
  mode: { defaultValue: 'manage', description: 'manage, or observe to write no ManifestWork' },
  namespace: { description: "namespace of the Lease and revisions (default: the pod's, else default)" },
  hub: { defaultValue: 'local', description: 'name of this hub in the database' },
  showAllHubs: { defaultValue: 'false', description: 'also serve the data of the other hubs in the database' },
  progressGrace: { defaultValue: '10m', description: 'time until a Progressing target becomes Degraded' },
  removalDelay: { defaultValue: '30s', description: 'time until a deselected cluster loses its driver' },
  historyRetention: { defaultValue: '90d', description: 'retention period of the history' },
  historyMaxSize: { description: "size limit of this hub's history (default: 60% of the embedded database's disk)" },
  imageCheck: { defaultValue: 'registry', description: 'registry, kmm or off' },
  registryCaFile: { description: 'additional CA certificates for registries' },
  registryProxy: { description: 'proxy URL for registry requests' },
  registryMirrors: { description: 'registry mirrors, as from=to,from=to' },
  registryPullSecret: { description: 'default pull Secret, for modules that specify none' },
  webhookCertDir: { description: 'directory with tls.crt and tls.key; enables the webhook' },
  webhookPort: { defaultValue: '9443', description: 'port of the webhook' },
  secretInjection: { defaultValue: 'true', description: 'let the webhook inject Secrets into pods' },
  hostPaths: { defaultValue: DEFAULT_RULES.hostPaths.join(), description: 'allowed prefixes of hostPath volumes' },
  companionKinds: { defaultValue: DEFAULT_RULES.companionKinds.join(), description: 'allowed kinds of companions' },
  clusterProxyUrl: { description: "URL of OCM's cluster-proxy, for pod diagnosis" },
  clusterProxyCaFile: { description: 'CA certificate of the cluster-proxy' },
  clusterProxySecret: { defaultValue: 'modfleet', description: 'Secret of the ManagedServiceAccount' },
  prometheusUrl: { description: 'URL of Prometheus or Thanos, for metric gates' },
  prometheusTokenFile: { description: 'file with a bearer token for Prometheus' },
  prometheusCaFile: { description: 'additional CA certificates for Prometheus' },
  agentImage: { description: 'image of the agent on each spoke; without it, health is based on node counts' },
  agentPullSecrets: { description: "pull Secrets of the agent's image, on each spoke" },
  installCrd: { defaultValue: 'false', description: 'create the ManagedClusterModule CRD if it is missing' },
  logLevel: { defaultValue: 'info', description: 'debug, info, warn or error' },
} satisfies Record<string, Flag>;

export const DEMO_FLAGS = {
  port: SERVE_FLAGS.port,
  clusters: { defaultValue: '300', description: 'number of simulated clusters' },
  seed: { defaultValue: '1', description: 'random seed of the fleet and its incidents' },
} satisfies Record<string, Flag>;

export function getFlagName(key: string): string {
  return `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
}

export function getVariableName(key: string, { variableName }: Flag): string {
  return variableName ?? `MODFLEET_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}

export function isBooleanFlag({ defaultValue }: Flag): boolean {
  return defaultValue === 'true' || defaultValue === 'false';
}
