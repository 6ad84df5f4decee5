import { buildCompanionConfig } from '../companions/feedback.js';
import { getRevisionVersion } from '../inventory/revision-version.js';
import { createLruMemo } from '../memo.js';
import type { ManagedClusterModule, ModuleSpec, SpokeModule } from '../model/module.js';
import { HASH_VERSION_ANNOTATION, SPOKE_MODULES } from '../model/names.js';
import type { Manifest } from '../model/object.js';
import type { ModulePolicy } from '../model/policy.js';
import type { WorkSpec } from '../model/work.js';
import { injectIntoModule } from '../secrets/inject.js';
import { parseWorkContent, type WorkContent } from './work-content.js';
import { buildModuleConfig } from './feedback.js';
import { getInTreeModules, mapKernel, type MappedKernel } from './kernel-mapping.js';
import {
  normalizeCompanion,
  hashJson,
  sortKeys,
  normalizeModuleSpec,
  getMinimumHashVersion,
  type HashVersion,
} from './normalize.js';

/** The content of a revision, before rendering for a cluster's kernels. Stored as JSON in a ControllerRevision. */
export interface RevisionData {
  name: string;
  spokeNamespace: string;
  moduleSpec: ModuleSpec;
  companions: Manifest[];
  /** Absent for version 1. */
  hashVersion?: 2;
}

/** A revision rendered for one set of kernels. */
export interface Rendering {
  readonly revision: Revision;
  readonly mappedKernels: readonly MappedKernel[];
  readonly unmappedKernels: readonly string[];
  readonly content: WorkContent;
  /** Not retained: only a write needs the spec, and its feedback rules take more memory than its manifests. */
  buildSpec(): WorkSpec;
}

/** The fields that are identical in all renderings of a revision. */
interface SharedWorkFields extends Pick<RevisionData, 'moduleSpec' | 'companions'> {
  companionConfigs: object[];
}

export class Revision implements RevisionData {
  readonly name: string;
  readonly spokeNamespace: string;
  readonly moduleSpec: ModuleSpec;
  readonly companions: Manifest[];
  readonly id: string;
  /** The hash of the module alone. Unlike `id`, it excludes the policy's companions. */
  readonly moduleId: string;
  #version1Id: string | undefined;
  #specId: string | undefined;
  #version: string | undefined;
  readonly #renderings = createLruMemo<Rendering>(10_000);
  readonly #mappedKernels = createLruMemo<{ mappedKernel?: MappedKernel }>(10_000);
  #sharedFields: SharedWorkFields | undefined;

  /** `module` and `policy` must be valid. */
  static fromModule(module: ManagedClusterModule, policy?: ModulePolicy): Revision {
    const { spokeNamespace } = module.spec;
    const { moduleSpec, companions } = injectIntoModule(module, policy?.spec?.companions ?? []);
    return new Revision({
      name: module.metadata.name,
      spokeNamespace,
      moduleSpec,
      companions: companions.map((companion) => toSpokeManifest(spokeNamespace, companion)),
      ...(getMinimumHashVersion(moduleSpec) === 2 && { hashVersion: 2 }),
    });
  }

  constructor(readonly data: RevisionData) {
    this.name = data.name;
    this.spokeNamespace = data.spokeNamespace;
    this.moduleSpec = data.moduleSpec;
    this.companions = data.companions;
    ({ id: this.id, moduleId: this.moduleId } = computeIds(data, data.hashVersion ?? 1));
  }

  /** The ID under hash version 1, which ignores every empty value. */
  get version1Id(): string {
    return (this.#version1Id ??= this.data.hashVersion ? computeIds(this.data, 1).id : this.id);
  }

  /** The ID under hash version 2. Two revisions are semantically equal if and only if it is equal. */
  get specId(): string {
    return (this.#specId ??= this.data.hashVersion ? this.id : computeIds(this.data, 2).id);
  }

  /** The image tags or `container.version`, for display beside `id`. */
  get version(): string {
    return (this.#version ??= getRevisionVersion(this.moduleSpec));
  }

  /** `kernels` must be a result of `toKernelSet`. The rendering is memoized for each distinct set. */
  renderForKernels(kernels: readonly string[]): Rendering {
    const relevantKernels = this.moduleSpec.moduleLoader ? kernels : [];
    return this.#renderings(relevantKernels.join('\n'), () => this.#buildRendering(relevantKernels));
  }

  getMappedKernel(kernel: string): MappedKernel | undefined {
    const container = this.moduleSpec.moduleLoader?.container;
    return this.#mappedKernels(kernel, () => ({ mappedKernel: container && mapKernel(container, this, kernel) }))
      .mappedKernel;
  }

  #buildRendering(kernels: readonly string[]): Rendering {
    const mappedKernels = kernels.flatMap((kernel) => this.getMappedKernel(kernel) ?? []);
    const unmappedKernels = kernels.filter((kernel) => !this.getMappedKernel(kernel));
    const buildSpec = (): WorkSpec => this.#buildSpec(mappedKernels);
    return { revision: this, mappedKernels, unmappedKernels, buildSpec, content: parseWorkContent(buildSpec()) };
  }

  /**
   * Keys are in the API server's order, so that a work read from the hub has identical JSON and shares the cached
   * `WorkContent`.
   */
  #buildSpec(mappedKernels: readonly MappedKernel[]): WorkSpec {
    const { moduleSpec, companions, companionConfigs } = (this.#sharedFields ??= buildSharedFields(this));
    const module: SpokeModule = {
      apiVersion: SPOKE_MODULES.apiVersion,
      kind: SPOKE_MODULES.kind,
      metadata: {
        ...(this.data.hashVersion && { annotations: { [HASH_VERSION_ANNOTATION]: '2' } }),
        name: this.name,
        namespace: this.spokeNamespace,
      },
      spec: toSpokeModuleSpec(moduleSpec, mappedKernels),
    };
    const manifestConfigs = [buildModuleConfig(this.name, this.spokeNamespace, module.spec), ...companionConfigs];
    return { manifestConfigs, workload: { manifests: [module, ...companions] } };
  }
}

/** Returns `rendering` with `editSpec` applied to its spec. */
export function editRendering(rendering: Rendering, editSpec: (spec: WorkSpec) => WorkSpec): Rendering {
  const buildSpec = (): WorkSpec => editSpec(rendering.buildSpec());
  return { ...rendering, buildSpec, content: parseWorkContent(buildSpec(), rendering.content) };
}

function computeIds(revisionData: RevisionData, version: HashVersion): Pick<Revision, 'id' | 'moduleId'> {
  const content = [revisionData.spokeNamespace, normalizeModuleSpec(revisionData.moduleSpec, version)];
  const moduleId = hashJson(version === 1 ? content : [...content, version]).slice(0, 8);
  return { moduleId, id: hashJson([moduleId, revisionData.companions.map(normalizeCompanion)]).slice(0, 8) };
}

function buildSharedFields({ moduleSpec, companions }: RevisionData): SharedWorkFields {
  const configs = companions.flatMap((companion) => buildCompanionConfig(companion) ?? []);
  return sortKeys({ moduleSpec, companions, companionConfigs: configs });
}

/**
 * Removes `build` and `sign`, which run on the hub, and replaces `kernelMappings` with one literal entry for each
 * kernel.
 */
function toSpokeModuleSpec(spec: ModuleSpec, mappedKernels: readonly MappedKernel[]): ModuleSpec {
  if (!spec.moduleLoader) return spec;
  const { container } = spec.moduleLoader;
  const { build, sign, inTreeModuleToRemove, ...deliveredFields } = container;
  const kernelMappings = mappedKernels.map(({ kernel, image, mapping }) => {
    const inTreeModulesToRemove = getInTreeModules(container, mapping);
    return { containerImage: image, ...(inTreeModulesToRemove && { inTreeModulesToRemove }), literal: kernel };
  });
  return { ...spec, moduleLoader: { ...spec.moduleLoader, container: { ...deliveredFields, kernelMappings } } };
}

/**
 * Sets `namespace` and removes `status` and server-set metadata, so that a manifest exported from a cluster can be
 * applied.
 */
function toSpokeManifest(namespace: string, { metadata, status, ...companion }: Manifest): Manifest {
  const { name, labels, annotations } = metadata;
  return {
    ...companion,
    metadata: { name, namespace, ...(labels && { labels }), ...(annotations && { annotations }) },
  };
}
