import { encodeReport } from '#fleet/nodes/encode-report.js';
import { getHeartbeatMs } from '#fleet/nodes/heartbeat.js';
import { hashJson } from '#fleet/plan/normalize.js';
import { addUpgradeProgress, getReleasedId } from '#fleet/upgrade/progress.js';
import type { SpokeState } from '#fleet/upgrade/spoke-state.js';
import type { SimulatedModule } from './simulated-module.js';
import { SimulatedUpgrader } from './simulated-upgrader.js';

/** Simulates the agent's publisher on one spoke: updates `reportText` on each change and heartbeat. */
export class SimulatedAgent {
  reportText: string | undefined;
  readonly upgrader = new SimulatedUpgrader();
  #contentHash = '';
  #specsHash = '';
  #specsChangeTime = 0;
  #nextHeartbeatTime = 0;

  /** Returns the time of the next heartbeat. */
  publishReportIfDue(modules: readonly SimulatedModule[], now: number, upgradeState?: SpokeState): number {
    const moduleStates = upgradeState && addUpgradeProgress(upgradeState);
    const reports = modules.map((module, index) => module.buildReport(now, moduleStates?.[index]));
    const releasedId = upgradeState && getReleasedId(upgradeState);
    const contentHash = hashJson([reports, releasedId]);
    if (contentHash === this.#contentHash && now < this.#nextHeartbeatTime) return this.#nextHeartbeatTime;
    const specsHash = reports.map(({ specHash }) => specHash).join();
    if (specsHash !== this.#specsHash || !this.reportText) this.#specsChangeTime = now;
    this.#contentHash = contentHash;
    this.#specsHash = specsHash;
    this.reportText = encodeReport(reports, Math.floor(now), { releasedId });
    return (this.#nextHeartbeatTime = now + getHeartbeatMs(now - this.#specsChangeTime));
  }
}
