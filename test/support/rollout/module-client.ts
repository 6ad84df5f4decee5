import { expect } from '@jest/globals';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { POLICIES, WORKS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { ModulePolicy, PolicySpec } from '#fleet/model/policy.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import { getPolicyStatus, type PolicyStatus } from '#fleet/rollout/policy-status.js';
import type { ActionRequest, RolloutAction, RolloutReport } from '#fleet/rollout/report.js';
import type { KubeApi } from '#kube/client/api.js';
import { buildModule, buildPolicy, KERNEL, type ModuleOptions } from '#simulator/objects.js';
import { CLUSTER_NAMES, FLEET_LABELS, NODE_LABELS } from './spokes.js';

export type ActionBody = Pick<ActionRequest, 'revision' | 'wave' | 'removals' | 'toRevision' | 'cluster'>;

/** A hub with a running controller: in memory, or a real API server with the built service. */
export interface RolloutEnvironment {
  readonly api: KubeApi;
  applyObject(object: ManagedClusterModule | ModulePolicy): Promise<Manifest>;
  waitUntil<T>(assertion: () => T | Promise<T>): Promise<T>;
  getRollout(module: string): Promise<RolloutReport | null>;
  getTarget(module: string, cluster: string): Promise<{ state: string; reason: string; message: string } | undefined>;
  submitAction(module: string, action: RolloutAction, body: ActionBody): Promise<unknown>;
}

/** Edits and observes one module and its policy. The module's image is `acme:TAG`. */
export class ModuleClient {
  constructor(
    private readonly environment: RolloutEnvironment,
    readonly name: string,
  ) {}

  async applyModule(tag: string, options: ModuleOptions = {}): Promise<void> {
    const moduleSpec = { selector: NODE_LABELS, ...options.moduleSpec };
    await this.environment.applyObject(
      buildModule(this.name, { image: `acme:${tag}`, selector: FLEET_LABELS, ...options, moduleSpec }),
    );
  }

  /** Resolves when the controller has observed the policy. */
  async applyPolicy(spec: PolicySpec): Promise<void> {
    const { metadata } = await this.environment.applyObject(buildPolicy(this.name, spec));
    await this.waitForPolicyStatus({ observedGeneration: metadata.generation });
  }

  async deletePolicy(): Promise<void> {
    const { api } = this.environment;
    const { metadata } = (await api.get<Manifest>(POLICIES, { name: this.name }))!;
    await api.delete(POLICIES, metadata, { uid: metadata.uid! });
  }

  /** Delivers `v1` to every cluster, then applies the policy, and resolves when `v1` is the stable revision. */
  async installStableRevision(spec: PolicySpec, options?: ModuleOptions): Promise<RolloutReport> {
    await this.applyModule('v1', options);
    for (const cluster of CLUSTER_NAMES) await this.waitForTarget(cluster, 'Healthy/Available');
    await this.applyPolicy(spec);
    return this.waitForRollout({ phase: 'Complete', lastGood: expect.any(String) });
  }

  /** `body.revision` defaults to the rollout's revision. */
  async submitAction(action: RolloutAction, body: Partial<ActionBody> = {}): Promise<void> {
    const { revision } = (await this.environment.getRollout(this.name))!;
    await this.environment.submitAction(this.name, action, { revision, ...body });
  }

  getWork(cluster: string): Promise<ManifestWork | undefined> {
    return this.environment.api.get<ManifestWork>(WORKS, { name: this.name, namespace: cluster });
  }

  /** The image of each kernel that the cluster's work maps. */
  async getImages(cluster: string): Promise<Record<string, string>> {
    return Object.fromEntries(parseWorkContent((await this.getWork(cluster))?.spec).images);
  }

  /** The image tag on each of `clusters`, space-separated, with `-` for a cluster that has no work. */
  async getTags(clusters = CLUSTER_NAMES): Promise<string> {
    const images = await Promise.all(clusters.map((cluster) => this.getImages(cluster)));
    return images.map((imagesByKernel) => imagesByKernel[KERNEL]?.split(':')[1] ?? '-').join(' ');
  }

  async getWorkGenerations(): Promise<unknown[]> {
    return Promise.all(CLUSTER_NAMES.map(async (cluster) => (await this.getWork(cluster))?.metadata.generation));
  }

  async waitForTags(expected: string, clusters?: string[]): Promise<void> {
    await this.environment.waitUntil(async () => expect(await this.getTags(clusters)).toBe(expected));
  }

  waitForRollout(expected: Record<string, unknown>): Promise<RolloutReport> {
    return this.#waitForMatch(() => this.environment.getRollout(this.name), expected);
  }

  waitForPolicyStatus(expected: Record<string, unknown>): Promise<PolicyStatus> {
    const { api } = this.environment;
    return this.#waitForMatch(async () => getPolicyStatus(await api.get(POLICIES, { name: this.name })), expected);
  }

  /** `expectedStatus` has the form `State/Reason`. */
  waitForTarget(cluster: string, expectedStatus: string): Promise<{ message: string }> {
    const [state, reason] = expectedStatus.split('/');
    return this.#waitForMatch(() => this.environment.getTarget(this.name, cluster), { state, reason });
  }

  #waitForMatch<T>(getValue: () => Promise<T>, expected: Record<string, unknown>): Promise<NonNullable<T>> {
    return this.environment.waitUntil(async () => {
      const value = await getValue();
      expect(value).toMatchObject(expected);
      return value!;
    });
  }
}
