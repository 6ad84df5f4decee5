import { UsageError } from '../exit.js';
import type { ConnectionOptions } from './connection.js';

export const KINDS = ['modules', 'clusters', 'targets', 'nodes', 'problems', 'kernels', 'images', 'windows'] as const;
export type Kind = (typeof KINDS)[number];

/** The options common to all client commands. */
export interface ClientOptions extends ConnectionOptions {
  hub?: string;
  output?: 'wide' | 'markdown' | 'csv' | 'json' | 'yaml';
  watch?: boolean;
  at?: string;
}

export interface Filters {
  /** Set by the NAME argument only. */
  name?: string;
  module?: string;
  cluster?: string;
  state?: string;
  reason?: string;
  problem?: string;
  subject?: string;
  component?: string;
  image?: string;
  revision?: string;
  silenced?: string;
  kernel?: string;
  selector?: string;
  search?: string;
  at?: string;
}

/** Splits `MODULE/CLUSTER` into its two names. */
export function splitTarget(name: string): string[] {
  const names = name.split('/');
  if (names.length !== 2) throw new UsageError(`expected a target name of the form MODULE/CLUSTER, got "${name}"`);
  return names;
}

/** The flags that make a printed command reach the hub that `options` reached. It omits the token, which is a secret. */
export function formatHubFlags({ hub, kubeconfig, context, server, certificateAuthority }: ClientOptions): string[] {
  const omitVariable = (value: string | undefined, name: string): string | undefined =>
    value === process.env[name] ? undefined : value;
  const flags = {
    ...{ hub, kubeconfig, context },
    server: omitVariable(server, 'MODFLEET_SERVER'),
    'certificate-authority': omitVariable(certificateAuthority, 'MODFLEET_CERTIFICATE_AUTHORITY'),
  };
  return Object.entries(flags).flatMap(([name, value]) => (value ? `--${name} ${quoteForShell(value)}` : []));
}

function quoteForShell(word: string): string {
  return /^[\w./:@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
