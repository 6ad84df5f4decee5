import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { type Certificates, createCertificates } from './certificates.js';
import { Daemon } from './daemon.js';
import { waitUntil } from './wait-until.js';
import { getFreePort } from './free-port.js';
import { requireTool, type Tool } from './tools.js';

const STARTUP_TIMEOUT_MS = 110_000;

/** API versions that no test uses. Each one adds to the API server's startup time. */
const DISABLED_API_VERSIONS = [
  'autoscaling/v1',
  'autoscaling/v2',
  'batch/v1',
  'certificates.k8s.io/v1',
  'events.k8s.io/v1',
  'node.k8s.io/v1',
  'storage.k8s.io/v1',
];
/** ServiceAccount needs a controller that does not run. The others watch a disabled API, and would block readiness. */
const DISABLED_ADMISSION_PLUGINS = [
  'ServiceAccount',
  'RuntimeClass',
  'DefaultStorageClass',
  'PersistentVolumeClaimResize',
];

/** The processes of a Kubernetes control plane on loopback, with fault injection. Its data is in tmpfs if available. */
export class ControlPlane {
  readonly directory = mkdtempSync(join(existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'modfleet-kube-'));
  readonly certificates: Certificates = createCertificates(this.directory);
  readonly adminToken = randomUUID();
  port = 0;
  etcd!: Daemon;
  apiServer!: Daemon;
  /** Opens a connection for each request, so that none is left over from a killed server. */
  private readonly dispatcher = new Agent({ connect: { ca: this.certificates.ca }, pipelining: 0 });
  private readonly daemons: Daemon[] = [];
  etcdUrl = '';

  get url(): string {
    return `https://127.0.0.1:${this.port}`;
  }

  /** Kills the API server, and resolves when a new one is ready with the same port and data. */
  async restartApiServer(): Promise<void> {
    await this.apiServer.kill();
    await this.startProcesses();
  }

  /** Starts whichever of etcd and the API server is not running. */
  async startProcesses(): Promise<void> {
    await this.etcd.start();
    await this.waitUntilReady(this.etcd, `${this.etcdUrl}/health`);
    await this.apiServer.start();
    await this.waitUntilReady(this.apiServer, `${this.url}/readyz`);
  }

  suspendApiServer(): void {
    this.apiServer.suspend();
  }

  resumeApiServer(): void {
    this.apiServer.resume();
  }

  /** Compacts etcd, which expires continue tokens. The API server's watch cache keeps its history until a restart. */
  async compactEtcd(): Promise<void> {
    const callEtcd = async (path: string, body: object): Promise<unknown> =>
      (await request(`${this.etcdUrl}/v3/kv/${path}`, { method: 'POST', body: JSON.stringify(body) })).body.json();
    const { header } = (await callEtcd('range', { key: 'AA==' })) as { header: { revision: string } };
    await callEtcd('compaction', { revision: header.revision, physical: true });
  }

  /** Copies etcd's data directory, and returns a function that restores the copy and restarts every process. */
  backUpEtcd(): () => Promise<void> {
    const dataDirectory = join(this.directory, 'etcd');
    const backupDirectory = mkdtempSync(`${dataDirectory}-backup-`);
    this.etcd.suspend();
    cpSync(dataDirectory, backupDirectory, { recursive: true });
    this.etcd.resume();
    return async () => {
      // A garbage collector that kept running would watch from resourceVersions that no longer exist, and miss events.
      const runningDaemons = this.daemons.filter(({ isRunning }) => isRunning);
      await Promise.all(runningDaemons.map((daemon) => daemon.kill()));
      rmSync(dataDirectory, { recursive: true });
      cpSync(backupDirectory, dataDirectory, { recursive: true });
      await this.startProcesses();
      await Promise.all(runningDaemons.map((daemon) => daemon.start()));
    };
  }

  async stop(): Promise<void> {
    await Promise.all(this.daemons.map((daemon) => daemon.kill()));
    rmSync(this.directory, { recursive: true, force: true });
  }

  protected async startControlPlane(apiServerFlags: readonly string[]): Promise<void> {
    const [port, etcdPort, peerPort] = await Promise.all([getFreePort(), getFreePort(), getFreePort()]);
    this.port = port;
    this.etcdUrl = `http://127.0.0.1:${etcdPort}`;
    this.etcd = this.createDaemon('etcd', this.getEtcdFlags(`http://127.0.0.1:${peerPort}`));
    this.apiServer = this.createDaemon('kube-apiserver', this.createApiServerFlags(apiServerFlags));
    await this.startProcesses();
  }

  protected createDaemon(tool: Tool, flags: readonly string[]): Daemon {
    const daemon = new Daemon(requireTool(tool), flags, join(this.directory, `${tool}.log`));
    this.daemons.push(daemon);
    return daemon;
  }

  protected writePrivateFile(name: string, text: string): string {
    writeFileSync(join(this.directory, name), text, { mode: 0o600 });
    return join(this.directory, name);
  }

  /** Sends a GET as the admin, or a POST if `body` is given, and returns the response's text. Throws unless it is a 2xx. */
  protected async sendRequest(url: string, body?: object): Promise<string> {
    const headers = { authorization: `Bearer ${this.adminToken}`, 'content-type': 'application/json' };
    const options = { dispatcher: this.dispatcher, headers, headersTimeout: 30_000 };
    const response = await request(url, { ...options, method: body ? 'POST' : 'GET', body: JSON.stringify(body) });
    const text = await response.body.text();
    if (response.statusCode >= 300) throw new Error(`${url} returned HTTP ${response.statusCode}: ${text}`);
    return text;
  }

  private getEtcdFlags(peerUrl: string): string[] {
    return [
      `--data-dir=${join(this.directory, 'etcd')}`,
      `--listen-client-urls=${this.etcdUrl}`,
      `--advertise-client-urls=${this.etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      // A single member elects itself after one election timeout, which is 1 s by default and at least 5 heartbeats.
      '--election-timeout=500',
    ];
  }

  private createApiServerFlags(extraFlags: readonly string[]): string[] {
    const disabledPlugins = DISABLED_ADMISSION_PLUGINS.filter(
      (name) => !extraFlags.includes(`--enable-admission-plugins=${name}`),
    );
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'prime256v1' });
    const signingKeyFile = this.writePrivateFile(
      'accounts.key',
      privateKey.export({ type: 'sec1', format: 'pem' }).toString(),
    );
    return [
      `--etcd-servers=${this.etcdUrl}`,
      `--secure-port=${this.port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=10.0.0.0/24',
      `--tls-cert-file=${join(this.directory, 'tls.crt')}`,
      `--tls-private-key-file=${join(this.directory, 'tls.key')}`,
      `--token-auth-file=${this.writePrivateFile('tokens.csv', `${this.adminToken},admin,admin,system:masters\n`)}`,
      `--client-ca-file=${this.certificates.caFile}`,
      '--authorization-mode=RBAC',
      // Enabled by default on OpenShift.
      '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
      `--disable-admission-plugins=${disabledPlugins.join()}`,
      `--runtime-config=${DISABLED_API_VERSIONS.map((version) => `${version}=false`).join()}`,
      '--etcd-count-metric-poll-period=0',
      `--service-account-issuer=${this.url}`,
      `--service-account-key-file=${signingKeyFile}`,
      `--service-account-signing-key-file=${signingKeyFile}`,
      ...extraFlags,
    ];
  }

  private async waitUntilReady(daemon: Daemon, url: string): Promise<void> {
    await waitUntil(async () => daemon.isRunning && this.sendRequest(url), STARTUP_TIMEOUT_MS);
    if (!daemon.isRunning) throw new Error(`The server for ${url} exited:\n${daemon.logTail}`);
  }
}
