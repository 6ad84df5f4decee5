import type { INestApplicationContext, Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { pino } from 'pino';
import type { ControllerConfig } from '#controller/controller-config.js';
import { ControllerManager } from '#controller/controller-manager.js';
import { ControllerModule } from '#controller/controller.module.js';
import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import { WriteGate } from '#controller/write-gate.js';
import { MODULES, POLICIES, WORKS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { toTargetKey, type TargetObservation } from '#fleet/observation.js';
import { DEFAULT_RULES } from '#fleet/validation/report.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { buildWorkStatus, type ObservedModuleState } from '#simulator/work-status.js';
import { AgentWorkResponder } from './agent-work-responder.js';

export interface LogEntry {
  msg: string;
  err?: { message: string };
}

/** If `api` is given, `clock` must be the clock that it was created with. */
export type HarnessOptions = Partial<ControllerConfig> & {
  clock?: FakeClock;
  /** Default: true. Set it to false if the test or a SpokeSimulator sets the status of agent works. */
  acknowledgesAgentWorks?: boolean;
};

/** The real ControllerModule on an in-memory hub and a fake clock, with no database, grace period or image check. */
export class ControllerHarness implements AsyncDisposable {
  agentWorkResponder: AgentWorkResponder | undefined;
  #stopPromise: Promise<void> | undefined;

  constructor(
    private readonly app: INestApplicationContext,
    readonly api: ControllerConfig['api'],
    readonly clock: FakeClock,
    readonly logs: LogEntry[],
  ) {}

  get<Provider>(type: Type<Provider>): Provider {
    return this.app.get(type);
  }

  advanceClock(durationMs: number): Promise<void> {
    return this.clock.advance(durationMs);
  }

  /** Advances the fake clock until `assertion` stops throwing, and returns its result. */
  waitUntil<T>(assertion: () => T | Promise<T>, timeoutMs?: number): Promise<T> {
    return this.clock.advanceUntil(assertion, timeoutMs);
  }

  waitForWriteSession(): Promise<void> {
    return this.waitUntil(() => {
      if (!this.get(WriteGate).canWrite()) throw new Error('The controller has no write session');
    });
  }

  getTarget(module: string, cluster: string): TargetObservation | undefined {
    return this.get(FleetStatusCache).targets.get(toTargetKey(module, cluster));
  }

  getWork(module: string, cluster: string): Promise<ManifestWork | undefined> {
    return this.api.get<ManifestWork>(WORKS, { name: module, namespace: cluster });
  }

  waitForWork(module: string, cluster: string): Promise<ManifestWork> {
    return this.waitUntil(async () => {
      const work = await this.getWork(module, cluster);
      if (!work) throw new Error(`The work ${cluster}/${module} does not exist`);
      return work;
    });
  }

  /** Waits until the target has `expectedStatus`, in the format `State/Reason`. */
  waitForTargetStatus(module: string, cluster: string, expectedStatus: string): Promise<TargetObservation> {
    return this.waitUntil(() => {
      const target = this.getTarget(module, cluster);
      if (target && `${target.state}/${target.reason}` === expectedStatus) return target;
      throw new Error(`Expected ${expectedStatus}, received ${JSON.stringify(target)}`);
    });
  }

  /** Creates or updates a module or a policy. */
  apply(object: Manifest): Promise<Manifest> {
    return this.api.apply(object.kind === MODULES.kind ? MODULES : POLICIES, object);
  }

  /** Sets the work's status for its current generation, as the work agent does. */
  async reportWorkStatus(module: string, cluster: string, report: ObservedModuleState): Promise<ManifestWork> {
    const work = await this.waitForWork(module, cluster);
    const patch = { status: buildWorkStatus(work, report) };
    return this.api.patch<ManifestWork>(WORKS, work.metadata, patch, { subresource: 'status' });
  }

  /** Runs the shutdown hooks once. If a hub request never settles, the test must advance the clock meanwhile. */
  stop(): Promise<void> {
    this.agentWorkResponder?.stop();
    return (this.#stopPromise ??= this.app.close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}

/** Builds the providers and connects their events, without starting the informers or the leader election. */
async function createController(options: HarnessOptions = {}): Promise<ControllerHarness> {
  const { clock = new FakeClock(), api = new MemoryHub(clock) } = options;
  const logs: LogEntry[] = [];
  const module = ControllerModule.register({
    ...{ api, clock, namespace: 'default', mode: 'manage', graceMs: 0, removalDelayMs: 0, rules: DEFAULT_RULES },
    images: { mode: 'off', registry: { mirrors: {} } },
    recorder: { start() {}, markDirty() {}, stop() {} },
    log: pino({}, { write: (line) => logs.push(JSON.parse(line) as LogEntry) }),
    ...options,
  });
  const app = await NestFactory.createApplicationContext(module, { logger: false, abortOnError: false });
  return new ControllerHarness(app, api, clock, logs);
}

export async function startController(options: HarnessOptions = {}): Promise<ControllerHarness> {
  const harness = await createController(options);
  if (options.acknowledgesAgentWorks ?? true)
    harness.agentWorkResponder = new AgentWorkResponder(harness.api, harness.clock);
  harness.get(ControllerManager).start();
  return harness;
}
