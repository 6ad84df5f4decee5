import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { getCpuMs, getMemoryMiB } from './process-usage.js';
import { REPOSITORY_ROOT } from './repository.js';
import { waitUntil } from './wait-until.js';

export const BIN_PATH = join(REPOSITORY_ROOT, 'bin/modfleet.js');

const dockerfile = readFileSync(join(REPOSITORY_ROOT, 'Dockerfile'), 'utf8');
const entrypointJson = /^ENTRYPOINT (.*)$/m.exec(dockerfile)![1]!;
/** Node, with the flags of the container image. */
export const IMAGE_NODE_COMMAND = [process.execPath, ...(JSON.parse(entrypointJson) as string[]).slice(1, -1)];
/** The container image's setting of glibc's allocator. */
export const IMAGE_ENVIRONMENT = { MALLOC_ARENA_MAX: /^ENV MALLOC_ARENA_MAX=(\d+)$/m.exec(dockerfile)![1]! };

/** Node, with the V8 flags that test/jest/global-setup.js sets. Benchmarks and the soak test run with none. */
const NODE_COMMAND = [process.execPath, ...(process.env.MODFLEET_TEST_V8_FLAGS?.split(' ') ?? [])];

export type Environment = Record<string, string | undefined>;

export interface Freshness {
  stale: boolean;
  observedAt: string;
}

/** Defaults for tests: an ephemeral port, no authentication, no grace period, no removal delay and no image check. */
const DEFAULT_ENVIRONMENT: Environment = {
  MODFLEET_PORT: '0',
  MODFLEET_AUTH: 'none',
  MODFLEET_PROGRESS_GRACE: '0s',
  MODFLEET_REMOVAL_DELAY: '0s',
  MODFLEET_IMAGE_CHECK: 'off',
};

const runningChildren = new Set<ChildProcess>();
process.on('exit', () => runningChildren.forEach((child) => child.kill('SIGKILL')));

/** The built service, running as a child process. */
export class Service {
  url = '';
  webhookPort: number | undefined;
  /** Sent with each request that this class makes. */
  headers: Record<string, string> = {};
  /** Every line of its standard output and error. */
  readonly output: string[] = [];
  readonly exitPromise: Promise<number | null>;
  private readonly child: ChildProcess;

  /** `nodeCommand` runs Node, with flags or in a sandbox. */
  constructor(args: readonly string[], env: Environment, binPath = BIN_PATH, nodeCommand = [process.execPath]) {
    const [program = '', ...programArgs] = [...nodeCommand, binPath, ...args];
    this.child = spawn(program, programArgs, {
      env: { PATH: process.env.PATH, NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    runningChildren.add(this.child);
    this.exitPromise = once(this.child, 'close').then(
      ([code]) => (runningChildren.delete(this.child), code as number | null),
    );
    for (const stream of [this.child.stdout!, this.child.stderr!])
      createInterface(stream).on('line', (line) => this.handleOutputLine(line));
  }

  get pid(): number {
    return this.child.pid!;
  }

  get isRunning(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  get cpuMs(): number {
    return getCpuMs(this.pid);
  }

  getMemoryMiB(field?: 'VmRSS' | 'VmHWM'): number {
    return getMemoryMiB(this.pid, field);
  }

  async waitUntilListening(): Promise<this> {
    await waitUntil(() => {
      if (!this.url && this.isRunning) throw new Error(`The service is not listening:\n${this.output.join('\n')}`);
    }, 90_000);
    if (!this.url) throw new Error(`The service exited with ${await this.exitPromise}:\n${this.output.join('\n')}`);
    return this;
  }

  /** Waits until REST returns `stale: false` and an `observedAt` later than `minObservedAt`. */
  waitUntilFresh(minObservedAt = 0): Promise<void> {
    return waitUntil(async () => {
      const { stale, observedAt } = await this.get<Freshness>('/summary');
      if (stale || !(Date.parse(observedAt) > minObservedAt))
        throw new Error(`Last observed at ${observedAt}:\n${this.output.join('\n')}`);
    }, 60_000);
  }

  /** Returns the JSON body of `path` under /api/v1. Throws on a non-2xx status. */
  get<T = Record<string, unknown>>(path: string): Promise<T> {
    return this.sendRequest(path);
  }

  post<T = Record<string, unknown>>(path: string, body: unknown): Promise<T> {
    return this.sendRequest(path, {
      method: 'POST',
      headers: { ...this.headers, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
  }

  async getMetric(name: string): Promise<number> {
    const text = await (await fetch(`${this.url}/metrics`, { headers: this.headers })).text();
    return Number(
      text
        .split('\n')
        .find((line) => line.startsWith(`${name} `))
        ?.slice(name.length),
    );
  }

  sendSignal(signal: NodeJS.Signals): void {
    this.child.kill(signal);
  }

  /** Resolves with the exit code, or null if a signal terminated the process. */
  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.sendSignal(signal);
    this.sendSignal('SIGCONT');
    return this.exitPromise;
  }

  private async sendRequest<T>(path: string, init?: RequestInit): Promise<T> {
    const response = await fetch(`${this.url}/api/v1${path}`, {
      headers: this.headers,
      ...init,
      signal: AbortSignal.timeout(30_000),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${response.status} for ${path}: ${text}`);
    return JSON.parse(text || 'null') as T;
  }

  private handleOutputLine(line: string): void {
    this.output.push(line);
    if (line.includes('"msg":"Serving"'))
      ({ url: this.url, webhookPort: this.webhookPort } = JSON.parse(line) as Service);
    this.url ||= /^modfleet is running at (\S+)/.exec(line)?.[1] ?? '';
  }
}

/** Runs `modfleet serve`, and resolves when it is listening. */
export function startService(env: Environment, nodeCommand = NODE_COMMAND): Promise<Service> {
  return new Service(['serve'], { ...DEFAULT_ENVIRONMENT, ...env }, BIN_PATH, nodeCommand).waitUntilListening();
}

/** Runs `modfleet demo`, and resolves when it is ready. */
export function startDemo(...args: string[]): Promise<Service> {
  return new Service(['demo', '--port', '0', ...args], {}).waitUntilListening();
}
