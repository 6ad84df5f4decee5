import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AgentWorkResponder } from '#test/agent-work-responder.js';
import { waitUntil } from '#test/wait-until.js';
import { startFaultProxy, type FaultProxy } from '#test/fault-proxy.js';
import { NAMESPACE, TestHub } from '#test/hub.js';
import { systemClock } from '#kube/workqueue/clock.js';
import type { Environment, Service } from '#test/service.js';
import { AuditLog } from './audit-log.js';
import { findSimulatedCluster } from './rollouts/fleet.js';
import { EventHistory } from './rollouts/history.js';
import type { MemorySample } from './statistics.js';

/** A hub, a database and two replicas, which reach the hub through a proxy and read their token from a file. */
export class SoakEnvironment {
  /** Never restarted, so that its memory usage covers the whole run. */
  longLivedReplica!: Service;
  restartedReplica!: Service;
  readonly history = new EventHistory();
  readonly #agentWorkResponder: AgentWorkResponder;
  readonly #clockFile: string;
  readonly #tokenFile: string;
  readonly #env: Environment;

  private constructor(
    readonly hub: TestHub,
    readonly proxy: FaultProxy,
    readonly auditLog: AuditLog,
    mutation: string | undefined,
  ) {
    const kubeconfig = hub.kube.writeKubeconfig(hub.token, proxy.port);
    this.#tokenFile = join(hub.kube.directory, 'token');
    writeFileSync(this.#tokenFile, hub.token);
    const config = JSON.parse(readFileSync(kubeconfig, 'utf8')) as object;
    const users = [{ name: 'test', user: { tokenFile: this.#tokenFile } }];
    writeFileSync(kubeconfig, JSON.stringify({ ...config, users }));
    this.#clockFile = join(hub.kube.directory, 'clock');
    this.stepClock(0);
    const toImportOption = (path: string): string => `--import=${import.meta.resolve(path)}`;
    const nodeOptions = ['--expose-gc', toImportOption('./stepped-clock.js'), toImportOption('./heap-probe.js')];
    // A mutation patches the service's classes, which its bundle does not export.
    if (mutation) nodeOptions.push('--conditions=unbundled', toImportOption('./mutations.js'));
    this.#env = {
      KUBECONFIG: kubeconfig,
      MODFLEET_AGENT_IMAGE: 'registry.example.com/modfleet:soak',
      NODE_OPTIONS: nodeOptions.join(' '),
      SOAK_CLOCK_FILE: this.#clockFile,
      SOAK_MUTATION: mutation,
    };
    // `SpokeSimulator` writes the agent work statuses of `SIMULATED_CLUSTERS`.
    hub.agentWorkResponder.stop();
    this.#agentWorkResponder = new AgentWorkResponder(
      hub.api,
      systemClock,
      (cluster) => !findSimulatedCluster(cluster),
    );
  }

  static async start(mutation: string | undefined): Promise<SoakEnvironment> {
    const auditLog = new AuditLog();
    const hub = await TestHub.start({ apiServerFlags: auditLog.apiServerFlags, garbageCollector: true });
    return new SoakEnvironment(hub, await startFaultProxy(hub.kube.port), auditLog, mutation);
  }

  get replicas(): Service[] {
    return [this.longLivedReplica, this.restartedReplica];
  }

  async startReplicas(): Promise<void> {
    this.restartedReplica = await this.hub.startLeader(this.#env);
    this.longLivedReplica = await this.hub.startReplica(this.#env);
  }

  async restartReplica(signal: NodeJS.Signals): Promise<void> {
    await this.restartedReplica.stop(signal);
    this.restartedReplica = await this.hub.startReplica(this.#env);
  }

  /** Returns the RSS and the live heap size of `longLivedReplica`. */
  async measureMemory(): Promise<MemorySample> {
    const replica = this.longLivedReplica;
    const [rssMiB, lineCount] = [replica.getMemoryMiB(), replica.output.length];
    replica.sendSignal('SIGUSR2');
    const liveBytes = await waitUntil(() => /^liveBytes=(\d+)/m.exec(replica.output.slice(lineCount).join('\n'))![1]);
    return { rssMiB, heapMiB: Number(liveBytes) / 2 ** 20 };
  }

  /** Sets the wall clock of both replicas to the system time plus `offsetMs`. */
  stepClock(offsetMs: number): void {
    this.history.recordEvent({ type: 'clockStepped', offsetMs });
    writeFileSync(`${this.#clockFile}.new`, String(offsetMs));
    renameSync(`${this.#clockFile}.new`, this.#clockFile);
  }

  /** Deleting the ServiceAccount invalidates its tokens. */
  async rotateToken(): Promise<void> {
    await this.runKubectl(['delete', 'serviceaccount/modfleet', '--ignore-not-found', '--wait=false']);
    writeFileSync(
      this.#tokenFile,
      await waitUntil(() => this.hub.kube.createServiceAccountToken('modfleet', NAMESPACE)),
    );
  }

  runKubectl(args: string[], input?: object): Promise<string> {
    return waitUntil(() => this.hub.kube.runKubectl([...args, `--namespace=${NAMESPACE}`], JSON.stringify(input)));
  }

  async stop(): Promise<void> {
    this.#agentWorkResponder.stop();
    await Promise.all([this.hub.stop(), this.proxy.stop()]);
    this.auditLog.removeFiles();
  }
}
