import { z } from 'zod';
import { normalizeRegistry, type ImageReference } from './reference.js';

/** One entry of a pull Secret. */
export interface RegistryCredential {
  /** Matches the registry hosts to which the credential may be sent. */
  hostPattern: RegExp;
  /** The credential applies to repositories with this prefix. */
  repositoryPrefix: string;
  /** The value of the Authorization header. */
  authorization: string;
}

const AuthEntry = z.object({
  auth: z.string().nullish(),
  username: z.string().nullish(),
  password: z.string().nullish(),
});
const AuthEntries = z.record(z.string(), AuthEntry);
const DockerConfig = z.object({ auths: AuthEntries.default({}) });

/** Parses `.dockerconfigjson` or `.dockercfg` in a Secret's `data`. Returns undefined if neither is valid. */
export function parsePullSecret(secretData: Readonly<Record<string, string>>): RegistryCredential[] | undefined {
  const decodeJson = (text: string): unknown => JSON.parse(Buffer.from(text, 'base64').toString());
  try {
    const { '.dockerconfigjson': config, '.dockercfg': legacyConfig = '' } = secretData;
    const entries = config ? DockerConfig.parse(decodeJson(config)).auths : AuthEntries.parse(decodeJson(legacyConfig));
    // Reverse key order, as in the kubelet, sorts longer paths before shorter ones, and exact hosts before wildcards.
    return Object.entries(entries)
      .map(([key, entry]) => ({ key: key.replace(/^https?:\/\//, ''), entry }))
      .sort((a, b) => (a.key < b.key ? 1 : -1))
      .flatMap(({ key, entry }) => toCredential(key, entry) ?? []);
  } catch {
    // The parse error is discarded, because it quotes the input, which contains passwords.
    return undefined;
  }
}

function toCredential(
  key: string,
  { auth, username, password }: z.infer<typeof AuthEntry>,
): RegistryCredential | undefined {
  if (!auth && !username) return undefined;
  const usernamePassword = auth ? Buffer.from(auth, 'base64') : Buffer.from(`${username}:${password ?? ''}`);
  const [host = '', ...path] = key.split('/');
  if (/^v[12]$/.test(path[0] ?? '')) path.shift();
  return {
    hostPattern: buildHostPattern(normalizeRegistry(host)),
    repositoryPrefix: path.join('/'),
    authorization: `Basic ${usernamePassword.toString('base64')}`,
  };
}

/** A `*` in `host` matches within one DNS label. The port must match exactly. */
function buildHostPattern(host: string): RegExp {
  const literals = host.split(/\*+/).map((literal) => RegExp.escape(literal));
  return new RegExp(`^${literals.join('[^.:]*')}$`);
}

/** Returns the Authorization headers of the `credentials` that match the image, most specific first. */
export function selectAuthorizationHeaders(
  { registry, repository }: ImageReference,
  credentials: readonly RegistryCredential[],
): string[] {
  const matchingCredentials = credentials.filter(
    ({ hostPattern, repositoryPrefix }) => hostPattern.test(registry) && `${repository}/`.startsWith(repositoryPrefix),
  );
  return [...new Set(matchingCredentials.map(({ authorization }) => authorization))];
}
