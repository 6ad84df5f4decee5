import { isSameJson } from '../json-equality.js';
import { createLruMemo } from '../memo.js';
import { formatModuleKey } from '../upgrade/spoke-state.js';
import type { SpokeReport } from './report.js';

/** Kernels, images and hashes repeat across the fleet. The cache is bounded, because the strings are untrusted. */
const stringCache = createLruMemo<{ text: string }>(5000);

function internStrings(record: object): void {
  for (const [key, value] of Object.entries(record)) {
    if (typeof value === 'string') Reflect.set(record, key, stringCache(value, () => ({ text: value })).text);
  }
}

/**
 * Reduces the memory of `report` in place. A Module that is unchanged since `previousReport` keeps its object, so a heartbeat
 * retains nothing new, and comparisons with derived values end at an identity check.
 */
export function compactReport(report: SpokeReport, previousReport: SpokeReport | undefined): SpokeReport {
  const previousModules = new Map(previousReport?.modules.map((module) => [formatModuleKey(module), module]));
  // The Modules of one cluster mostly select the same nodes.
  const nameLists = new Map<string, string[]>();
  report.modules = report.modules.map((module) => {
    const previousModule = previousModules.get(formatModuleKey(module));
    if (isSameJson(module, previousModule)) return previousModule!;
    internStrings(module);
    for (const group of module.groups) {
      internStrings(group);
      group.names = nameLists.getOrInsert(group.names.join(), group.names);
    }
    return module;
  });
  return report;
}
