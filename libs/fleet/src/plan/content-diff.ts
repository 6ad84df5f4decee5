import { createTwoFilesPatch } from 'diff';
import { dump } from 'js-yaml';
import { hashJson, normalizeCompanion, normalizeModuleSpec, normalizeValue } from './normalize.js';
import type { RevisionData } from './revision.js';
import type { WorkContent } from './work-content.js';

type FileNames = [from: string, to: string];

/** Bounds the time of a diff, which is quadratic in the number of differing lines. */
const MAX_DIFFERING_LINES = 300;

/** A unified diff of the manifests. `currentContent` is undefined for a first delivery. */
export function formatContentDiff(currentContent: WorkContent | undefined, proposedContent: WorkContent): string {
  return formatDiff(['delivered', 'proposed'], toNormalizedYaml(currentContent), toNormalizedYaml(proposedContent));
}

/** A unified diff of two revisions, before they are rendered for any kernel. Empty if their content is equal. */
export function formatRevisionDiff(names: FileNames, fromRevision: RevisionData, toRevision: RevisionData): string {
  const serializeRevision = ({ spokeNamespace, moduleSpec, companions }: RevisionData): string =>
    dumpDocuments([
      { spokeNamespace, moduleSpec: normalizeModuleSpec(moduleSpec) },
      ...companions.map(normalizeCompanion),
    ]);
  const [fromText, toText] = [serializeRevision(fromRevision), serializeRevision(toRevision)];
  return fromText === toText ? '' : formatDiff(names, fromText, toText);
}

function formatDiff(names: FileNames, fromText: string, toText: string): string {
  const options = { maxEditLength: MAX_DIFFERING_LINES };
  const patch = createTwoFilesPatch(...names, fromText, toText, undefined, undefined, options);
  return patch?.slice(patch.indexOf('---')) ?? formatReplacement(names, fromText, toText);
}

/** A diff that removes every line of `fromText`, and adds every line of `toText`. */
function formatReplacement([fromName, toName]: FileNames, fromText: string, toText: string): string {
  const toLines = (text: string, sign: string): string[] =>
    text
      .split('\n')
      .slice(0, -1)
      .map((line) => sign + line);
  const [removedLines, addedLines] = [toLines(fromText, '-'), toLines(toText, '+')];
  const range = `@@ -${Math.min(1, removedLines.length)},${removedLines.length} +1,${addedLines.length} @@`;
  return [`--- ${fromName}`, `+++ ${toName}`, range, ...removedLines, ...addedLines, ''].join('\n');
}

/** Serializes the normalized manifests, so that the diff omits differences that would not be delivered. */
function toNormalizedYaml(content: WorkContent | undefined): string {
  if (!content?.module) return '';
  const { kind, metadata, spec } = content.module;
  return dumpDocuments([
    { kind, metadata: normalizeValue(metadata), spec: normalizeModuleSpec(spec) },
    ...content.companions.map(normalizeCompanion),
  ]);
}

function dumpDocuments(documents: unknown[]): string {
  return documents
    .map((document) => dump(document, { lineWidth: -1, noRefs: true, quoteStyle: 'double', skipInvalid: true }))
    .join('---\n');
}

/**
 * Whether the loader configuration changes for one of `kernels` that `currentContent` maps. Adding a mapping does not affect
 * nodes with a loaded driver. The Module of a `CreateOnly` work can have any configuration.
 */
export function reloadsDriver(
  currentContent: WorkContent,
  proposedContent: WorkContent,
  kernels: readonly string[],
): boolean {
  if (currentContent.isCreateOnly) return currentContent.components.includes('moduleLoader');
  const hashLoaderConfig = ({ module }: WorkContent): string => {
    const { devicePlugin, dra, moduleLoader, ...otherFields } = module?.spec ?? { selector: {} };
    const activeMappings = moduleLoader?.container?.kernelMappings?.filter(
      ({ literal = '' }) => currentContent.images.has(literal) && kernels.includes(literal),
    );
    const loader = moduleLoader && {
      ...moduleLoader,
      container: { ...moduleLoader.container, containerImage: '', kernelMappings: activeMappings ?? [] },
    };
    return hashJson([module?.metadata.namespace, normalizeModuleSpec({ ...otherFields, moduleLoader: loader })]);
  };
  return currentContent.images.size > 0 && hashLoaderConfig(proposedContent) !== hashLoaderConfig(currentContent);
}
