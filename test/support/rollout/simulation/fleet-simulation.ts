import type { ManagedCluster } from '#fleet/model/cluster.js';
import type { SpokeModule } from '#fleet/model/module.js';
import { MODULE_LABEL, WORKS } from '#fleet/model/names.js';
import type { Labels } from '#fleet/model/object.js';
import type { PolicySpec } from '#fleet/model/policy.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import type { RolloutAction } from '#fleet/rollout/report.js';
import { ServiceError } from '#fleet/service-error.js';
import { Informer } from '#kube/cache/informer.js';
import { buildCluster, buildPolicy, KERNEL, setClusterStatus, type ModuleOptions } from '#simulator/objects.js';
import type { SeededRandom } from '#simulator/random.js';
import { pino } from 'pino';
import { UBUNTU } from '../../fleet.js';
import type { MemoryEnvironment } from '../memory-environment.js';
import { ModuleClient, type ActionBody } from '../module-client.js';
import { buildFleetLabels, CLUSTER_NAMES, FLEET_LABELS } from '../spokes.js';

/** A change of a work's image tag. `previousTag` is undefined for a creation, and `tag` for a deletion. */
export interface WorkChange {
  cluster: string;
  previousTag: string | undefined;
  tag: string | undefined;
  previousModule: SpokeModule | undefined;
  module: SpokeModule | undefined;
}

/** Returns the number in an image tag such as `v3-rejected`. Each edit increments that number. */
export const getTagNumber = (tag: string): number => Number.parseInt(tag.slice(1));

/** Each cluster claims a second kernel, which an edit can unmap. */
export const CLAIMED_KERNELS = [KERNEL, UBUNTU];

/** Each hook throws if the invariant is violated. */
export interface Invariant {
  onWorkChange?(change: WorkChange): void;
  /** Called when the service has accepted an operator's action. */
  onAction?(action: RolloutAction, body: ActionBody): void;
  beforeOperation?(): void;
  /** Called after each operation, before time passes. */
  afterOperation?(name: string): void | Promise<void>;
}

export interface Operation {
  name: string;
  /** The relative probability that `runRandomOperations` picks this operation. */
  weight: number;
  run(simulation: FleetSimulation): unknown;
}

/** The delays after an operation. */
export const OPERATION_DELAYS_MS = [0, 300, 2000, 8000, 20_000];

/** Random operations on one module, against the whole controller and simulated spokes. */
export class FleetSimulation {
  readonly module: ModuleClient;
  readonly invariants: Invariant[] = [];
  /** The hub's clusters, by name. */
  readonly clusters = new Map<string, ManagedCluster>(
    CLUSTER_NAMES.map((name) => [name, buildCluster(name, { labels: buildFleetLabels(name) })]),
  );
  /** The image tag of each work that is not being deleted, by cluster name. */
  readonly tags = new Map<string, string>();
  /** The operations and work changes so far, for the failure message. */
  readonly trace: string[] = [];
  /** The module's image tag and cluster selector. */
  tag = 'v1';
  selector: Labels = FLEET_LABELS;
  /** The module's other fields. */
  moduleOptions: ModuleOptions = {};
  hasPolicy = false;
  /** The Module in each work that has an entry in `tags`. */
  readonly #modules = new Map<string, SpokeModule | undefined>();
  #editCount = 1;
  #violation: Error | undefined;
  readonly #works: Informer<ManifestWork, ManifestWork>;

  constructor(
    readonly environment: MemoryEnvironment,
    readonly random: SeededRandom,
    readonly policy: PolicySpec,
  ) {
    this.module = new ModuleClient(environment, 'gpu');
    this.#works = new Informer<ManifestWork, ManifestWork>(environment.api, WORKS, {
      clock: environment.clock,
      log: pino({ enabled: false }),
      scope: { labelSelector: MODULE_LABEL },
      transform: (work) => work,
      onChange: (currentWork, previousWork) =>
        this.#handleWorkChange((currentWork ?? previousWork)!.metadata.namespace!, currentWork),
    });
    this.#works.start();
  }

  /** The fake clock's monotonic time, in milliseconds. */
  get now(): number {
    return this.environment.clock.monotonicNow();
  }

  [Symbol.dispose](): void {
    this.#works.stop();
  }

  /** Delivers `v1` to every cluster, and applies the policy. */
  async installModule(): Promise<void> {
    for (const name of this.clusters.keys())
      await setClusterStatus(this.environment.api, buildCluster(name, { kernels: CLAIMED_KERNELS }));
    await this.module.installStableRevision(this.policy);
    this.hasPolicy = true;
  }

  async runRandomOperations(operations: readonly Operation[], operationCount: number): Promise<void> {
    const weightedOperations = operations.flatMap((operation) => Array<Operation>(operation.weight).fill(operation));
    for (let index = 0; index < operationCount; index++) {
      await this.runOperation(this.random.pickItem(weightedOperations));
      await this.advanceClock(this.random.pickItem(OPERATION_DELAYS_MS));
    }
  }

  async runOperation(operation: Omit<Operation, 'weight'>): Promise<void> {
    this.addTrace(operation.name);
    for (const invariant of this.invariants) invariant.beforeOperation?.();
    await operation.run(this);
    for (const invariant of this.invariants) await invariant.afterOperation?.(operation.name);
  }

  /** Throws the first violation of an invariant. */
  async advanceClock(durationMs: number): Promise<void> {
    await this.environment.clock.advance(durationMs);
    if (this.#violation) throw this.#violation;
  }

  /** Sets a new image tag. See `getSpokeBehavior` for the values of `defect`. */
  editImage(defect?: string): Promise<void> {
    this.tag = [`v${++this.#editCount}`, defect].filter(Boolean).join('-');
    this.addTrace(`  ${this.tag}`);
    return this.applyModule();
  }

  applyModule(selector = this.selector): Promise<void> {
    return this.module.applyModule(this.tag, { ...this.moduleOptions, selector });
  }

  async applyPolicy(): Promise<void> {
    this.hasPolicy = true;
    await this.environment.applyObject(buildPolicy(this.module.name, this.policy));
  }

  /** Does nothing if the service rejects the action. */
  async submitAction(action: RolloutAction, body: ActionBody): Promise<void> {
    try {
      await this.environment.submitAction(this.module.name, action, body);
    } catch (error) {
      if (error instanceof ServiceError) return;
      throw error;
    }
    this.addTrace(`  ${action} ${JSON.stringify(body)}`);
    for (const invariant of this.invariants) invariant.onAction?.(action, body);
  }

  addTrace(line: string): void {
    this.trace.push(`${(this.now / 1000).toFixed(2)} ${line}`);
  }

  #handleWorkChange(cluster: string, work: ManifestWork | undefined): void {
    const isPresent = work && !work.metadata.deletionTimestamp;
    const { images, module } = parseWorkContent(isPresent ? work.spec : undefined);
    const tag = images.get(KERNEL)?.split(':')[1];
    const [previousTag, previousModule] = [this.tags.get(cluster), this.#modules.get(cluster)];
    this.#modules.set(cluster, module);
    if (tag === previousTag) return;
    if (tag) this.tags.set(cluster, tag);
    else this.tags.delete(cluster);
    this.addTrace(`    ${cluster}: ${previousTag} -> ${tag}`);
    try {
      for (const invariant of this.invariants)
        invariant.onWorkChange?.({ cluster, previousTag, tag, previousModule, module });
    } catch (error) {
      this.#violation ??= error as Error;
    }
  }
}
