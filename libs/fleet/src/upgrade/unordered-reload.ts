/** KMM orders a reload only if `container.version` changes. Any other change of the driver reaches every node at once. */
import { createBlockedFinding, type Finding } from '../health/health.js';
import { toKernelSet } from '../model/cluster.js';
import type { KernelMapping, LoaderContainer, ModuleSpec } from '../model/module.js';
import { filterRecords } from '../model/object.js';
import { hashMappingConfig } from '../nodes/driver.js';
import type { ModuleReport } from '../nodes/report.js';
import type { Rendering, Revision } from '../plan/revision.js';
import type { WorkContent } from '../plan/work-content.js';

export const UNORDERED_RELOAD_MESSAGE =
  "must change together with the driver's image or options, since the policy sets rollout.nodes: otherwise every node reloads at once, with no drain";

/**
 * Whether `desiredSpec` changes the driver of a mapping in `currentSpec`, which may be malformed, under the same
 * version.
 */
export function isUnorderedReload(currentSpec: ModuleSpec | undefined, desiredSpec: ModuleSpec | undefined): boolean {
  const [currentContainer, desiredContainer] = [
    currentSpec?.moduleLoader?.container,
    desiredSpec?.moduleLoader?.container,
  ];
  if (!currentContainer?.version || currentContainer.version !== desiredContainer?.version) return false;
  const desiredHashes = hashMappings(desiredContainer);
  return hashMappings(currentContainer)
    .entries()
    .some(([key, hash]) => (desiredHashes.get(key) ?? hash) !== hash);
}

/** Unlike the agent's hash, this distinguishes an absent option from its default, as KMM does before it reloads. */
function hashMappings(container: LoaderContainer): Map<string | undefined, string> {
  const { imagePullPolicy, modprobe } = container;
  const explicitOptions = [imagePullPolicy, modprobe?.args, modprobe?.rawArgs].map(Boolean).join();
  // A mapping's `registryTLS` is not delivered.
  const hashMapping = ({ registryTLS, ...mapping }: KernelMapping): string =>
    hashMappingConfig(container, mapping, mapping.containerImage || container.containerImage || '') + explicitOptions;
  const mappings = filterRecords(container.kernelMappings);
  return new Map(mappings.map((mapping) => [mapping.literal || mapping.regexp, hashMapping(mapping)]));
}

export interface ReloadInput {
  currentContent: WorkContent;
  desiredRendering: Rendering;
  /** The revisions that the cluster had before `currentContent`, most recent first. */
  earlierRevisions: readonly Revision[];
  report: ModuleReport | undefined;
  isRollback: boolean;
}

export function getUnorderedReloadBlocker(input: ReloadInput): Finding | undefined {
  const { currentContent, desiredRendering, isRollback } = input;
  if (!isVersionReused(input) && !isUnorderedReload(currentContent.module?.spec, desiredRendering.content.module?.spec))
    return undefined;
  if (!isRollback)
    return createBlockedFinding('InvalidSpec', `moduleLoader.container.version ${UNORDERED_RELOAD_MESSAGE}`);
  return createBlockedFinding(
    'ChangeHeld',
    `Revision ${desiredRendering.revision.id} has another driver under the same container.version, ${desiredRendering.content.version}, so every node would reload at once, with no drain. Apply its spec with a new version, or remove rollout.nodes from the policy`,
  );
}

/** Whether nodes still run another driver under the desired version. The Module of a `CreateOnly` work can have any spec. */
function isVersionReused({
  currentContent,
  desiredRendering: { content },
  earlierRevisions,
  report,
}: ReloadInput): boolean {
  if (currentContent.version === content.version && !currentContent.isCreateOnly) return false;
  const groups = report?.groups.filter(({ version }) => version === content.version) ?? [];
  if (groups.some(({ kernel = '', image }) => image !== (content.images.get(kernel) ?? image))) return true;
  // A report has no modprobe options, so they are compared with the last revision that used this version.
  const lastRevisionWithVersion = earlierRevisions.find(
    ({ moduleSpec }) => moduleSpec.moduleLoader?.container.version === content.version,
  );
  return (
    groups.length > 0 &&
    isUnorderedReload(
      lastRevisionWithVersion?.renderForKernels(toKernelSet(content.images.keys())).content.module?.spec,
      content.module?.spec,
    )
  );
}
