import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { MODULES, POLICIES } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import { blockUntilPolicyIsRestored, toDesiredModule, type DesiredModule } from '#fleet/plan/desired-module.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { InventoryStore } from '../recovery/inventory-store.js';
import { RevisionStore } from '../rollout/revision-store.js';

/** Each module combined with its policy, validated once for each edit of either. */
@Injectable()
export class DesiredModuleStore extends EventEmitter<{ changed: [name: string] }> {
  readonly #modules = new Map<string, DesiredModule>();
  readonly #fingerprints = new WeakMap<DesiredModule, string | undefined>();

  constructor(
    private readonly config: ControllerConfig,
    private readonly informers: Informers,
    private readonly revisions: RevisionStore,
    private readonly inventories: InventoryStore,
  ) {
    super();
  }

  get(name: string): DesiredModule | undefined {
    return this.#modules.get(name);
  }

  values(): MapIterator<DesiredModule> {
    return this.#modules.values();
  }

  /** Reads from the API server, bypassing the informers. */
  async fetchModule(name: string): Promise<DesiredModule | undefined> {
    const { api } = this.config;
    const [module, policy] = await Promise.all([
      api.get<Manifest>(MODULES, { name }),
      this.informers.policies.isTypeMissing ? undefined : api.get<Manifest>(POLICIES, { name }),
    ]);
    return module && this.#parseModule(module, policy, this.#computeFingerprint(module, policy));
  }

  /** Whether the store has the same module and policy as `liveModule`, a result of `fetchModule`. */
  hasSameVersion(liveModule: DesiredModule): boolean {
    return this.#hasFingerprint(liveModule.name, this.#fingerprints.get(liveModule));
  }

  /** Reads the module and its policy from the informers. A status update emits no `changed` event. */
  refreshModule(name: string): void {
    const module = this.informers.modules.get(name);
    if (!module) {
      if (this.#modules.delete(name)) this.emit('changed', name);
      return;
    }
    const policy = this.informers.policies.get(name);
    const fingerprint = this.#computeFingerprint(module, policy);
    if (this.#hasFingerprint(name, fingerprint)) return;
    this.#modules.set(name, this.#parseModule(module, policy, fingerprint));
    this.emit('changed', name);
  }

  /** Call when the module's stored revisions change, because they determine the ID of its latest revision. */
  refreshRevision(name: string): void {
    const cachedModule = this.#modules.get(name);
    const module = cachedModule && this.revisions.resolveModule(cachedModule);
    if (!module || module === cachedModule) return;
    this.#fingerprints.set(module, this.#fingerprints.get(cachedModule));
    this.#modules.set(name, module);
    this.emit('changed', name);
  }

  /** Validates `module` and `policy` without storing them. */
  parseManifests(module: Manifest, policy: Manifest | undefined): DesiredModule {
    const desiredModule = toDesiredModule(module, policy, this.config.rules);
    const { awaitsPolicy } = this.inventories.get(desiredModule.name);
    return this.revisions.resolveModule(awaitsPolicy ? blockUntilPolicyIsRestored(desiredModule) : desiredModule);
  }

  /** Undefined for a spec that is nested too deeply to serialize, which the validator must still get to reject. */
  #computeFingerprint(module: Manifest, policy: Manifest | undefined): string | undefined {
    const { name, annotations } = module.metadata;
    const policyFields = policy ? getVersionFields(policy) : this.inventories.get(name).awaitsPolicy;
    try {
      return JSON.stringify([getVersionFields(module), annotations, policyFields]);
    } catch {
      return undefined;
    }
  }

  #hasFingerprint(name: string, fingerprint: string | undefined): boolean {
    const cachedModule = this.#modules.get(name);
    return (
      cachedModule !== undefined && fingerprint !== undefined && this.#fingerprints.get(cachedModule) === fingerprint
    );
  }

  #parseModule(module: Manifest, policy: Manifest | undefined, fingerprint: string | undefined): DesiredModule {
    const desiredModule = this.parseManifests(module, policy);
    this.#fingerprints.set(desiredModule, fingerprint);
    return desiredModule;
  }
}

/** Includes `spec`, because a hub restored from a snapshot can reuse a generation number for a different spec. */
function getVersionFields({ metadata, spec }: Manifest): unknown {
  return [metadata.uid, metadata.generation, metadata.deletionTimestamp, spec];
}
