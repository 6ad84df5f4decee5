import { createHash, createPrivateKey, randomUUID, sign, X509Certificate } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { Agent, request } from 'undici';
import { createCertificates, type Certificates } from './certificates.js';
import { Daemon } from './daemon.js';
import { waitUntil } from './wait-until.js';
import { getFreePort, listenOnLoopback } from './free-port.js';
import { requireTool, type Tool } from './tools.js';

/** The tools that `TestRegistry` requires, for `describeWithTools`. */
export const REGISTRY_TOOLS: readonly Tool[] = ['docker-registry', 'openssl'];

export const USER = { username: 'puller', password: 'open:sesame' };
export const USER_AUTHORIZATION = `Basic ${Buffer.from(`${USER.username}:${USER.password}`).toString('base64')}`;
/** The htpasswd entry of `USER`, with a bcrypt hash. */
const HTPASSWD = 'puller:$2y$04$X7vvzMFlOu/TzF.rO6uLAOAAflBiCf.osbsRGZC8ZgSEIfNH2DPyG';

const MEDIA_TYPES = {
  docker: [
    'application/vnd.docker.distribution.manifest.v2+json',
    'application/vnd.docker.distribution.manifest.list.v2+json',
  ],
  oci: ['application/vnd.oci.image.manifest.v1+json', 'application/vnd.oci.image.index.v1+json'],
} as const;

export function buildPullSecretData(host: string, credentials: object = USER): Record<string, string> {
  return { '.dockerconfigjson': Buffer.from(JSON.stringify({ auths: { [host]: credentials } })).toString('base64') };
}

export interface LoopbackServer {
  host: string;
  requests: IncomingMessage[];
  server: Server;
  close(): void;
}

/** Starts an HTTP server that records its requests, or an HTTPS server if `tls` is given. */
export async function serveOnLoopback(listener: RequestListener, tls?: Certificates): Promise<LoopbackServer> {
  const requests: IncomingMessage[] = [];
  const server = tls ? createTlsServer({ cert: tls.cert, key: tls.key }, listener) : createServer(listener);
  server.on('request', (clientRequest) => requests.push(clientRequest));
  const host = `127.0.0.1:${await listenOnLoopback(server)}`;
  return { host, requests, server, close: () => server.close().closeAllConnections() };
}

/** Starts a CONNECT proxy that tunnels each host in `routes` to its loopback address, and rejects other hosts. */
export async function startProxy(routes: Record<string, string>): Promise<LoopbackServer> {
  const proxy = await serveOnLoopback((_, response) => response.writeHead(405).end());
  proxy.server.on('connect', (clientRequest, socket) => {
    proxy.requests.push(clientRequest);
    const port = routes[clientRequest.url!]?.split(':')[1];
    if (!port) return void socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(Number(port), '127.0.0.1'), socket, () => undefined);
  });
  return proxy;
}

export interface RegistryOptions {
  /** If omitted, the registry serves plain HTTP. */
  certificates?: Certificates;
  /** With `bearer`, repositories under `public/` allow anonymous pulls. */
  auth?: 'basic' | 'bearer';
}

/** A CNCF Distribution registry process on loopback. */
export class TestRegistry {
  host = '';
  tokenService: LoopbackServer | undefined;
  readonly #directory = mkdtempSync(join(tmpdir(), 'modfleet-registry-'));
  readonly #agent = new Agent({ connect: { rejectUnauthorized: false } });
  #signer: Certificates | undefined;
  #daemon!: Daemon;

  static async start(options: RegistryOptions = {}): Promise<TestRegistry> {
    const registry = new TestRegistry(options);
    await registry.#configureAndStart();
    return registry;
  }

  private constructor(private readonly options: RegistryOptions) {}

  /** Pushes `repository:tag` as an image manifest, or with `asIndex` as an index of one manifest. Returns its digest. */
  async pushImage(
    image: string,
    format: keyof typeof MEDIA_TYPES = 'docker',
    asIndex = false,
    architecture = 'amd64',
  ): Promise<string> {
    const [repository = '', tag = ''] = image.split(':');
    const [mediaType, listType] = MEDIA_TYPES[format];
    const config = await this.#pushBlob(repository, JSON.stringify({ architecture, os: 'linux', image }));
    const imageManifest = await this.#pushManifest(repository, tag, { mediaType, config, layers: [] });
    if (!asIndex) return imageManifest.digest;
    const manifests = [{ ...imageManifest, platform: { architecture, os: 'linux' } }];
    return (await this.#pushManifest(repository, tag, { mediaType: listType, manifests })).digest;
  }

  async deleteImage(repository: string, digest: string): Promise<void> {
    await this.#sendRequest('DELETE', repository, `manifests/${digest}`);
  }

  /** Counts the HEAD requests for `repository:tag` in the registry's access log. */
  countLookups(image: string): number {
    const line = `"HEAD /v2/${image.replace(':', '/manifests/')} HTTP`;
    return readFileSync(join(this.#directory, 'log'), 'utf8').split(line).length - 1;
  }

  /** Kills the registry process. `startProcess` restarts it with the same port and data. */
  killProcess(): Promise<void> {
    return this.#daemon.kill();
  }

  async startProcess(): Promise<void> {
    await this.#daemon.start();
    await waitUntil(async () => (await request(this.#baseUrl, { dispatcher: this.#agent })).body.dump());
  }

  async stop(): Promise<void> {
    this.tokenService?.close();
    await Promise.all([this.#daemon.kill(), this.#agent.destroy()]);
    rmSync(this.#directory, { recursive: true, force: true });
  }

  get #baseUrl(): string {
    return `${this.options.certificates ? 'https' : 'http'}://${this.host}`;
  }

  async #configureAndStart(): Promise<void> {
    const tlsDirectory = this.options.certificates?.directory;
    this.host = `127.0.0.1:${await getFreePort()}`;
    const config = {
      version: 0.1,
      log: { level: 'error' },
      storage: { filesystem: { rootdirectory: join(this.#directory, 'data') }, delete: { enabled: true } },
      http: {
        addr: this.host,
        tls: tlsDirectory && { certificate: join(tlsDirectory, 'tls.crt'), key: join(tlsDirectory, 'tls.key') },
      },
      auth: await this.#createAuthConfig(),
    };
    const args = ['serve', this.#writeFile('config.yml', JSON.stringify(config))];
    this.#daemon = new Daemon(requireTool('docker-registry'), args, join(this.#directory, 'log'));
    await this.startProcess();
  }

  async #createAuthConfig(): Promise<object | undefined> {
    const { auth, certificates } = this.options;
    if (auth === 'basic') return { htpasswd: { realm: 'test', path: this.#writeFile('htpasswd', HTPASSWD) } };
    if (!auth) return undefined;
    this.#signer = createCertificates(join(this.#directory, 'signer'));
    this.tokenService = await serveOnLoopback(({ url, headers }, response) => {
      const query = new URL(url!, this.#baseUrl).searchParams;
      const repository = query.get('scope')?.split(':')[1] ?? '';
      if (headers.authorization && headers.authorization !== USER_AUTHORIZATION)
        return void response.writeHead(401).end();
      const actions = headers.authorization || repository.startsWith('public/') ? ['pull'] : [];
      response.end(JSON.stringify({ token: this.#signToken(repository, actions, query.get('service')) }));
    }, certificates);
    const realm = `${new URL(this.#baseUrl).protocol}//${this.tokenService.host}/token`;
    return { token: { realm, service: 'registry', issuer: 'test', rootcertbundle: this.#signer.caFile } };
  }

  #signToken(name: string, actions: string[], audience: string | null): string {
    const { cert, key } = this.#signer!;
    const header = { typ: 'JWT', alg: 'ES256', x5c: [new X509Certificate(cert).raw.toString('base64')] };
    const accessGrants = [{ type: 'repository', name, actions }];
    const claims = {
      iss: 'test',
      aud: audience,
      exp: Math.floor(Date.now() / 1000) + 300,
      jti: randomUUID(),
      access: accessGrants,
    };
    const signingInput = [header, claims]
      .map((segment) => Buffer.from(JSON.stringify(segment)).toString('base64url'))
      .join('.');
    const signature = sign('sha256', Buffer.from(signingInput), {
      key: createPrivateKey(key),
      dsaEncoding: 'ieee-p1363',
    });
    return `${signingInput}.${signature.toString('base64url')}`;
  }

  async #pushBlob(repository: string, body: string): Promise<Descriptor> {
    const blob = buildDescriptor(body, 'application/vnd.oci.image.config.v1+json');
    const uploadUrl = await this.#sendRequest('POST', repository, 'blobs/uploads/');
    await this.#sendRequest('PUT', repository, `${uploadUrl}&digest=${blob.digest}`, body);
    return blob;
  }

  async #pushManifest(
    repository: string,
    tag: string,
    fields: { mediaType: string; [field: string]: unknown },
  ): Promise<Descriptor> {
    const body = JSON.stringify({ schemaVersion: 2, ...fields });
    await this.#sendRequest('PUT', repository, `manifests/${tag}`, body, fields.mediaType);
    return buildDescriptor(body, fields.mediaType);
  }

  /** Returns the Location header. */
  async #sendRequest(method: string, repository: string, path: string, body?: string, type?: string): Promise<string> {
    const authorization = this.#signer
      ? `Bearer ${this.#signToken(repository, ['*'], 'registry')}`
      : USER_AUTHORIZATION;
    const headers = { authorization, 'content-type': type ?? 'application/octet-stream' };
    const url = new URL(path, `${this.#baseUrl}/v2/${repository}/`);
    const response = await request(url, { method, body, headers, dispatcher: this.#agent });
    const text = await response.body.text();
    if (response.statusCode >= 300) throw new Error(`${method} ${url.pathname}: ${response.statusCode} ${text}`);
    return String(response.headers.location);
  }

  #writeFile(name: string, text: string): string {
    writeFileSync(join(this.#directory, name), text);
    return join(this.#directory, name);
  }
}

interface Descriptor {
  mediaType: string;
  size: number;
  digest: string;
}

function buildDescriptor(body: string, mediaType: string): Descriptor {
  return { mediaType, size: body.length, digest: `sha256:${createHash('sha256').update(body).digest('hex')}` };
}
