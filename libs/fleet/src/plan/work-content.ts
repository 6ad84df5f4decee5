import { isSameJson } from '../json-equality.js';
import { createInterner, createLruMemo, createWeakMemo } from '../memo.js';
import { MODULE_COMPONENTS, type ModuleComponent, type SpokeModule } from '../model/module.js';
import { HASH_VERSION_ANNOTATION, IMAGE_CONFIGS, SPOKE_MODULES } from '../model/names.js';
import { filterRecords, type Manifest } from '../model/object.js';
import type { WorkSpec } from '../model/work.js';
import { FINALIZER_FEEDBACK } from './feedback.js';
import {
  normalizeCompanion,
  hashJson,
  normalizeValue,
  getKernelMappings,
  normalizeModuleSpec,
  getMinimumHashVersion,
} from './normalize.js';

/** The parsed spec of a work. Rendered and stored specs use the same parser, so their hashes are comparable. */
export interface WorkContent {
  /** The hash of the normalized manifests. */
  readonly manifestsHash: string;
  /** The hash of the other normalized spec fields, such as the feedback rules in `manifestConfigs`. */
  readonly configsHash: string;
  readonly module: SpokeModule | undefined;
  readonly companions: readonly Manifest[];
  readonly components: readonly ModuleComponent[];
  /** The image of each mapped kernel. */
  readonly images: ReadonlyMap<string, string>;
  readonly version: string | undefined;
  readonly hasFinalizerFeedback: boolean;
  /** Whether the work adopts an existing Module unchanged. It then matches no revision, and has no known images. */
  readonly isCreateOnly: boolean;
  /** The `ReadOnly` manifest of the spoke's ModuleImagesConfig. It is not a companion, and is not in `manifestsHash`. */
  readonly imageConfig: Manifest | undefined;
}

type ConfigsSummary = Pick<WorkContent, 'configsHash' | 'hasFinalizerFeedback'>;

const internComponents = createInterner<ModuleComponent[]>();
const contentCache = createWeakMemo<WorkContent>();
const configsCache = createLruMemo<ConfigsSummary>(1000);

/** If `spec` has the Module and companions of `baseContent`, the result shares them and the fields derived from them. */
export function parseWorkContent(spec: WorkSpec | undefined, baseContent?: WorkContent): WorkContent {
  return contentCache(hashJson(spec), () => buildWorkContent(spec ?? {}, baseContent));
}

/** KMM-Hub serializes an empty `status` in its Module. */
export function isWrittenByKmmHub({ hasFinalizerFeedback, module }: WorkContent): boolean {
  return !hasFinalizerFeedback && module?.status !== undefined;
}

const isModule = (manifest: Manifest): manifest is SpokeModule => manifest.kind === SPOKE_MODULES.kind;

interface ManifestConfig {
  resourceIdentifier?: { resource?: string };
  updateStrategy?: { type?: string };
}

const isCreateOnlyModule = ({ resourceIdentifier, updateStrategy }: ManifestConfig): boolean =>
  resourceIdentifier?.resource === SPOKE_MODULES.plural && updateStrategy?.type === 'CreateOnly';

function buildWorkContent({ workload, ...configs }: WorkSpec, baseContent: WorkContent | undefined): WorkContent {
  const manifests = filterRecords(workload?.manifests);
  const module = manifests.find(isModule);
  const imageConfig = manifests.find(({ kind, spec }) => kind === IMAGE_CONFIGS.kind && spec === undefined);
  const companions = manifests.filter((manifest) => manifest !== module && manifest !== imageConfig);
  const isCreateOnly = filterRecords<ManifestConfig>(configs.manifestConfigs).some(isCreateOnlyModule);
  const hasBaseManifests =
    baseContent?.isCreateOnly === isCreateOnly &&
    isSameJson([module, companions], [baseContent.module, baseContent.companions]);
  return {
    ...(hasBaseManifests ? baseContent : parseManifests(module, companions, isCreateOnly)),
    imageConfig,
    ...summarizeConfigs({ ...configs, imageConfig }),
  };
}

function parseManifests(
  module: SpokeModule | undefined,
  companions: Manifest[],
  isCreateOnly: boolean,
): Omit<WorkContent, keyof ConfigsSummary | 'imageConfig'> {
  const spec = module?.spec;
  const mappings = isCreateOnly ? [] : getKernelMappings(spec);
  return {
    manifestsHash: hashJson([
      ...normalizeModule(module),
      companions.map(normalizeCompanion),
      ...(isCreateOnly ? ['CreateOnly'] : []),
    ]),
    isCreateOnly,
    module,
    companions,
    components: internComponents(MODULE_COMPONENTS.filter((component) => spec?.[component])),
    images: new Map(mappings.map(({ literal, containerImage }) => [String(literal), String(containerImage)])),
    version: spec?.moduleLoader?.container?.version || undefined,
  };
}

/**
 * Normalizes `module` with the hash version of its revision. KMM-Hub's Module, which has a `status`, is treated like a
 * new revision of the same spec.
 */
function normalizeModule(module: SpokeModule | undefined): [typeAndMetadata: unknown, spec: unknown] {
  const { spec, status, metadata, ...type } = module ?? {};
  const isVersion2 = metadata?.annotations?.[HASH_VERSION_ANNOTATION] || (status && getMinimumHashVersion(spec) === 2);
  const annotations = isVersion2 ? { ...metadata?.annotations, [HASH_VERSION_ANNOTATION]: '2' } : metadata?.annotations;
  return [
    normalizeValue({ ...type, metadata: { ...metadata, annotations } }),
    normalizeModuleSpec(spec, isVersion2 ? 2 : 1),
  ];
}

/** Memoized, because `configs` is the largest part of a spec and is often identical in other specs. */
function summarizeConfigs(configs: object): ConfigsSummary {
  const json = JSON.stringify(configs);
  return configsCache(json, () => ({
    configsHash: hashJson(normalizeValue(configs)),
    hasFinalizerFeedback: json.includes(JSON.stringify(FINALIZER_FEEDBACK)),
  }));
}
