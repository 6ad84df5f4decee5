import { groupDepartures, restoreMembership, updateMembership, type Membership } from '#fleet/nodes/departures.js';
import { buildModuleReport } from '#fleet/nodes/module-report.js';
import type { ModuleReport } from '#fleet/nodes/report.js';
import { addUpgradeProgress } from '#fleet/upgrade/progress.js';
import { DaemonSetTracker } from './daemon-set-tracker.js';
import { buildSpokeState } from './spoke-state.js';
import { getModuleKey, type SpokeSnapshot } from './views.js';

/** Builds the Module reports for successive snapshots, and tracks the nodes that each Module stops selecting. */
export class SpokeEvaluator {
  readonly #daemonSetTracker = new DaemonSetTracker();
  #memberships = new Map<string, Membership>();

  constructor(private readonly onInvalidModule: (moduleKey: string, error: unknown) => void) {}

  /** Restores the memberships from the `reports` of a previous agent process. Call before `evaluateModules`. */
  restoreMemberships(reports: readonly ModuleReport[], { modules, nodes }: SpokeSnapshot): void {
    const reportsByKey = new Map(reports.map((report) => [getModuleKey(report), report]));
    for (const module of modules) {
      const key = getModuleKey(module);
      const report = reportsByKey.get(key);
      if (report) this.#memberships.set(key, restoreMembership(report, module.spec, nodes));
    }
  }

  /** Omits a Module that cannot be evaluated, such as one with an invalid `regexp`. */
  evaluateModules(snapshot: SpokeSnapshot, now: number, writeError?: string): ModuleReport[] {
    const previousMemberships = this.#memberships;
    this.#memberships = new Map();
    const daemonSets = this.#daemonSetTracker.omitOutdatedDaemonSets(snapshot);
    return addUpgradeProgress(buildSpokeState({ ...snapshot, daemonSets }, now), writeError).flatMap(
      ({ input, nodes }) => {
        const key = getModuleKey(input);
        try {
          const membership = updateMembership(previousMemberships.get(key), input.spec, snapshot.nodes, now);
          this.#memberships.set(key, membership);
          return [buildModuleReport(input, nodes, groupDepartures(membership))];
        } catch (error) {
          this.onInvalidModule(key, error);
          return [];
        }
      },
    );
  }
}
