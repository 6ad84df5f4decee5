/** KMM records no hash of the spec that it applied, so these functions compare its objects with the Module. */
import { isDeepStrictEqual } from 'node:util';
import type { ModuleSpec } from '#fleet/model/module.js';
import { filterRecords, isRecord } from '#fleet/model/object.js';
import { normalizeValue } from '#fleet/plan/normalize.js';
import type { DaemonSetView, DeviceClassView } from './views.js';

/** Whether `actualValue` has every field and item of `expectedValue`. KMM and the API server add further ones. */
function containsValue(actualValue: unknown, expectedValue: unknown): boolean {
  if (Array.isArray(expectedValue)) {
    return (
      Array.isArray(actualValue) &&
      expectedValue.every((expectedItem) => actualValue.some((actualItem) => containsValue(actualItem, expectedItem)))
    );
  }
  if (isRecord(expectedValue)) {
    return Object.entries(expectedValue).every(([key, value]) =>
      containsValue(isRecord(actualValue) ? actualValue[key] : undefined, value),
    );
  }
  // Go omits a zero value, and the API server may then default it.
  return (
    actualValue === expectedValue ||
    expectedValue === undefined ||
    expectedValue === 0 ||
    (expectedValue === false && !actualValue)
  );
}

function getCommandLines(podSpec: unknown): unknown {
  const [container] = (podSpec as { containers?: { command?: string[]; args?: string[] }[] }).containers ?? [];
  return [container?.command, container?.args];
}

/** Whether `daemonSet` matches the plugin in `spec`. Does not detect a removed entry: see `listPluginEntries`. */
export function isDaemonSetCurrent(daemonSet: DaemonSetView, spec: ModuleSpec): boolean {
  const plugin = spec.dra ?? spec.devicePlugin;
  if (!plugin) return false;
  const { container, initContainer, volumes, serviceAccountName } = plugin;
  const expectedPodSpec = normalizeValue({
    containers: [container],
    initContainers: initContainer && [initContainer],
    volumes,
    serviceAccountName,
    tolerations: spec.tolerations,
  });
  const actualPodSpec = normalizeValue(daemonSet.podSpec) ?? {};
  return (
    containsValue(actualPodSpec, expectedPodSpec) &&
    isDeepStrictEqual(getCommandLines(actualPodSpec), getCommandLines(expectedPodSpec))
  );
}

/** Returns a key for each field and list item of the plugin whose removal always changes its DaemonSet. */
export function listPluginEntries({ dra, devicePlugin }: ModuleSpec): Set<string> {
  const { container, initContainer, volumes } = dra ?? devicePlugin ?? {};
  const { env, volumeMounts, startupProbe, livenessProbe } = { ...container } as Record<string, unknown>;
  // KMM gives a DRA driver a default liveness probe, which can equal the removed one.
  const fields = { initContainer, startupProbe, livenessProbe: !dra && livenessProbe };
  return new Set([
    ...Object.entries(fields).flatMap(([field, value]) => (value ? field : [])),
    ...Object.entries({ env, volumeMounts, volumes }).flatMap(([field, items]) =>
      filterRecords<{ name: string }>(items as { name: string }[]).map(({ name }) => `${field}/${name}`),
    ),
  ]);
}

export function findMissingDeviceClasses(spec: ModuleSpec, deviceClasses: readonly DeviceClassView[]): string[] {
  const missingClasses = spec.dra?.deviceClasses?.filter(({ name, ...expectedSpec }) => {
    const actualClass = deviceClasses.find((deviceClass) => deviceClass.name === name);
    return !actualClass || !containsValue(normalizeValue(actualClass.spec), normalizeValue(expectedSpec));
  });
  return missingClasses?.map(({ name }) => name) ?? [];
}
