import { isDeepStrictEqual } from 'node:util';
import { isDaemonSetCurrent, listPluginEntries } from './plugin-spec.js';
import { getModuleKey, type DaemonSetView, type SpokeSnapshot } from './views.js';

/** A DaemonSet's `podSpec`, and the Module's plugin `entries` at the last time that `podSpec` matched the Module. */
interface AppliedSpec {
  podSpec: object;
  entries: ReadonlySet<string>;
}

/**
 * Detects an entry that was removed from a Module's plugin spec but is still in its DaemonSet. A single snapshot cannot
 * detect that, because KMM and admission webhooks also add entries.
 */
export class DaemonSetTracker {
  #appliedSpecs = new Map<string, AppliedSpec>();

  /** Returns `daemonSets`, without those whose `podSpec` is unchanged since an entry was removed from their Module. */
  omitOutdatedDaemonSets({ modules, daemonSets }: SpokeSnapshot): DaemonSetView[] {
    const previousSpecs = this.#appliedSpecs;
    this.#appliedSpecs = new Map();
    const specsByModule = new Map(modules.map((module) => [getModuleKey(module), module.spec]));
    return daemonSets.filter((daemonSet) => {
      const { moduleKey, name, podSpec } = daemonSet;
      const spec = specsByModule.get(moduleKey);
      if (!spec) return true;
      const key = `${moduleKey}/${name}`;
      const entries = listPluginEntries(spec);
      const previousSpec = previousSpecs.get(key);
      if (previousSpec && isDeepStrictEqual(previousSpec.podSpec, podSpec)) {
        this.#appliedSpecs.set(key, previousSpec);
        if (!previousSpec.entries.isSubsetOf(entries)) return false;
      }
      if (isDaemonSetCurrent(daemonSet, spec)) this.#appliedSpecs.set(key, { podSpec, entries });
      return true;
    });
  }
}
