import { hash } from 'node:crypto';
import type { KernelMapping, LoaderContainer, ModuleSpec } from '../model/module.js';
import { isRecord, filterRecords, type Manifest } from '../model/object.js';
import { parseQuantity } from '../model/quantity.js';
import { isEmptyValueSignificant } from './empty-fields.js';
import { getInTreeModules } from './kernel-mapping.js';

/**
 * Normalization maps semantically equal specs to equal JSON, regardless of their writer and of CRD defaulting. The
 * input may be malformed. The output is hashed into revision IDs, so any change to it starts a rollout.
 */

/** Values that are equivalent to an omitted field, keyed by `field` or `parent.field`. */
const DEFAULT_VALUES = new Map<string, unknown>([
  ['modprobe.dirName', '/opt'],
  ['insecure', false],
  ['insecureSkipTLSVerify', false],
  ['readOnly', false],
  ['optional', false],
  ['divisor', 0],
  ['azureDisk.fsType', 'ext4'],
  ['iscsi.iscsiInterface', 'default'],
  ['rbd.keyring', '/etc/ceph/keyring'],
  ['rbd.pool', 'rbd'],
  ['rbd.user', 'admin'],
  ['scaleIO.fsType', 'xfs'],
  ['scaleIO.storageMode', 'ThinProvisioned'],
  ['updateStrategy.type', 'Update'],
  ['serverSideApply.fieldManager', 'work-agent'],
  // A CRD without this field prunes it. A CRD with it defaults an absent value to Poll, which must compare as
  // different.
  ['feedbackScrapeType', 'Watch'],
]);

/** Maps in which an empty value is significant: `node-role.kubernetes.io/worker: ""` selects the worker nodes. */
const FREE_FORM_MAPS = new Set([
  'selector',
  'matchLabels',
  'labels',
  'annotations',
  'parameters',
  'options',
  'volumeAttributes',
]);

const isQuantity = (field: string, parentField: string): boolean =>
  parentField === 'limits' || parentField === 'requests' || field === 'sizeLimit' || field === 'divisor';

function mapSortedRecord(record: Record<string, unknown>, mapValue: (value: unknown, key: string) => unknown): object {
  const entries: [string, unknown][] = [];
  for (const key of Object.keys(record).sort()) {
    const value = mapValue(record[key], key);
    if (value !== undefined) entries.push([key, value]);
  }
  return Object.fromEntries(entries);
}

/** Returns a deep copy of `value` with sorted keys, the order in which the API server serializes them. */
export function sortKeys<T>(value: T): T {
  if (Array.isArray(value)) return value.map(sortKeys) as T;
  return isRecord(value) ? (mapSortedRecord(value, sortKeys) as T) : value;
}

/** Recursively sorts keys and removes null fields. */
function canonicalizeJson(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(canonicalizeJson);
  return isRecord(value) ? mapSortedRecord(value, canonicalizeJson) : (value ?? undefined);
}

/** Version 1 treats every empty value as absent. Version 2 keeps those that `isEmptyValueSignificant` accepts. */
export type HashVersion = 1 | 2;

/** Recursively sorts keys, removes null, empty and default values, and converts quantities to numbers. */
export function normalizeValue(value: unknown, version: HashVersion = 1, field = '', parentField = ''): unknown {
  if (Array.isArray(value)) {
    return value.length === 0
      ? undefined
      : value.map((item: unknown) => (isRecord(item) ? normalizeValue(item, version, field) : item));
  }
  const normalizeEmpty = (emptyValue: unknown): unknown =>
    version === 2 && isEmptyValueSignificant(field, parentField) ? emptyValue : undefined;
  if (isRecord(value)) {
    const record = mapSortedRecord(
      value,
      FREE_FORM_MAPS.has(field) ? canonicalizeJson : (item, key) => normalizeValue(item, version, key, field),
    );
    return Object.keys(record).length === 0 ? normalizeEmpty(record) : record;
  }
  if (value === '') return normalizeEmpty(value);
  const scalar = isQuantity(field, parentField) ? (parseQuantity(value) ?? value) : value;
  const defaultValue = DEFAULT_VALUES.get(field) ?? DEFAULT_VALUES.get(`${parentField}.${field}`);
  return scalar === null || scalar === defaultValue ? undefined : scalar;
}

export function getKernelMappings(spec: ModuleSpec | undefined): KernelMapping[] {
  return filterRecords(spec?.moduleLoader?.container?.kernelMappings);
}

export function normalizeModuleSpec(spec: ModuleSpec | undefined, version: HashVersion = 2): unknown {
  const container = spec?.moduleLoader?.container;
  if (!isRecord(container)) return normalizeValue(spec, version);
  const { inTreeModuleToRemove, inTreeModulesToRemove, ...otherFields } = container;
  const kernelMappings = normalizeMappingOrder(getKernelMappings(spec)).map((mapping) =>
    resolveOverrides(container, mapping),
  );
  const moduleLoader = { ...spec?.moduleLoader, container: { ...otherFields, kernelMappings } };
  return normalizeValue({ ...spec, moduleLoader }, version);
}

/** Returns the lowest version whose normalization preserves the semantics of `spec`. */
export function getMinimumHashVersion(spec: ModuleSpec | undefined): HashVersion {
  return JSON.stringify(normalizeModuleSpec(spec, 1)) === JSON.stringify(normalizeModuleSpec(spec, 2)) ? 1 : 2;
}

function resolveOverrides(container: LoaderContainer, mapping: KernelMapping): KernelMapping {
  return {
    ...mapping,
    inTreeModuleToRemove: undefined,
    inTreeModulesToRemove: getInTreeModules(container, mapping),
    // An empty value overrides nothing unless the container has one.
    registryTLS: [container, mapping].some(({ registryTLS }) => normalizeValue(registryTLS))
      ? mapping.registryTLS
      : undefined,
  };
}

/**
 * Sorts and deduplicates `mappings` if all are literals. With a regexp, order is significant: the first match is used.
 */
function normalizeMappingOrder(mappings: KernelMapping[]): KernelMapping[] {
  if (mappings.some((mapping) => mapping.regexp)) return mappings;
  const firstMappingByLiteral = new Map(mappings.toReversed().map((mapping) => [mapping.literal, mapping]));
  return [...firstMappingByLiteral.keys()].sort().map((literal) => firstMappingByLiteral.get(literal)!);
}

/** Removes defaults only from `metadata`, because `companion` can be of any kind. */
export function normalizeCompanion(companion: Manifest): unknown {
  return canonicalizeJson({ ...companion, metadata: normalizeValue(companion.metadata) });
}

export function hashJson(value: unknown): string {
  return hash('sha256', JSON.stringify([value]));
}
