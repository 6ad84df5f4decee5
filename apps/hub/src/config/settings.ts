import { BlockList, isIPv6 } from 'node:net';
import { z } from 'zod';
import { ServiceError } from '#fleet/service-error.js';
import { DEMO_FLAGS, getFlagName, getVariableName, SERVE_FLAGS, type Flag, type FlagValues } from './flags.js';
import {
  BooleanValue,
  createDurationSchema,
  createEnumSchema,
  createIntegerSchema,
  createListSchema,
  createSizeSchema,
  createUrlSchema,
} from './value-schemas.js';

const Port = createIntegerSchema(0, 65_535);
const Path = z.string();
const DnsName = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/, 'a name of lower-case letters, digits, dots and dashes');

const Settings = z
  .object({
    databaseUrl: createUrlSchema('postgresql', 'postgres').optional(),
    dataDir: Path.optional(),
    host: z.string().regex(/^[\w.:-]+$/, 'an address or a host name'),
    port: Port,
    tlsCertDir: Path.optional(),
    plainHttp: BooleanValue,
    auth: createEnumSchema('kubernetes', 'none'),
    mode: createEnumSchema('manage', 'observe'),
    namespace: DnsName.optional(),
    hub: DnsName,
    showAllHubs: BooleanValue,
    progressGrace: createDurationSchema('0s'),
    removalDelay: createDurationSchema('0s'),
    historyRetention: createDurationSchema('1h'),
    historyMaxSize: createSizeSchema('100Mi').optional(),
    imageCheck: createEnumSchema('registry', 'kmm', 'off'),
    registryCaFile: Path.optional(),
    registryProxy: createUrlSchema('http', 'https').optional(),
    registryMirrors: createListSchema('from=to pairs', /^[^=\s]+=[^=\s]+$/).optional(),
    registryPullSecret: DnsName.optional(),
    webhookCertDir: Path.optional(),
    webhookPort: Port,
    secretInjection: BooleanValue,
    hostPaths: createListSchema('absolute paths', /^\//),
    companionKinds: createListSchema('kinds', /^[A-Z]\w*$/),
    clusterProxyUrl: createUrlSchema('https').optional(),
    clusterProxyCaFile: Path.optional(),
    clusterProxySecret: DnsName,
    prometheusUrl: createUrlSchema('http', 'https').optional(),
    prometheusTokenFile: Path.optional(),
    prometheusCaFile: Path.optional(),
    agentImage: z
      .string()
      .regex(/^[!-~]+$/, 'an image reference')
      .optional(),
    agentPullSecrets: createListSchema('names of Secrets', /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/).optional(),
    installCrd: BooleanValue,
    logLevel: createEnumSchema('debug', 'info', 'warn', 'error'),
  } satisfies Record<keyof typeof SERVE_FLAGS, z.ZodType>)
  .refine(
    ({ host, auth }) => auth !== 'none' || isLoopback(host),
    'MODFLEET_AUTH=none is for loopback only: unset it, or set MODFLEET_HOST to 127.0.0.1.',
  )
  .refine(
    ({ host, tlsCertDir, plainHttp }) => tlsCertDir !== undefined || plainHttp || isLoopback(host),
    'A non-loopback MODFLEET_HOST requires TLS: set MODFLEET_TLS_CERT_DIR, or MODFLEET_PLAIN_HTTP=true behind a proxy that terminates TLS.',
  );

const DemoSettings = z.object({
  port: Port,
  clusters: createIntegerSchema(50, 10_000),
  seed: createIntegerSchema(0, 2 ** 31),
} satisfies Record<keyof typeof DEMO_FLAGS, z.ZodType>);

export type Settings = z.infer<typeof Settings>;
export type DemoSettings = z.infer<typeof DemoSettings>;

export function parseSettings(values: FlagValues): Settings {
  return parseFlagValues(Settings, SERVE_FLAGS, values);
}

export function parseDemoSettings(values: FlagValues): DemoSettings {
  return parseFlagValues(DemoSettings, DEMO_FLAGS, values);
}

/** An empty value is treated as unset. The error never includes the value, because a URL may contain a password. */
function parseFlagValues<T>(schema: z.ZodType<T>, flags: Record<string, Flag>, values: FlagValues): T {
  const entries = Object.entries(flags).map(([key, flag]) => [key, values[key]?.trim() || flag.defaultValue]);
  const result = schema.safeParse(Object.fromEntries(entries));
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  const key = path[0] as string | undefined;
  if (key === undefined) throw new ServiceError('invalid', message);
  throw new ServiceError('invalid', `Set ${getVariableName(key, flags[key]!)} (${getFlagName(key)}) to ${message}.`);
}

function isLoopback(host: string): boolean {
  const loopbackAddresses = new BlockList();
  loopbackAddresses.addSubnet('127.0.0.0', 8);
  loopbackAddresses.addAddress('::1', 'ipv6');
  return host === 'localhost' || loopbackAddresses.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}
