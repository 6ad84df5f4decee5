import type { Logger } from 'pino';
import { AGENT_NAMESPACE, REPORT_CONFIG_MAP, REPORT_KEY } from '#fleet/agent/names.js';
import { encodeReport } from '#fleet/nodes/encode-report.js';
import type { Manifest } from '#fleet/model/object.js';
import { REPORT_VERSION, type ModuleReport, type SpokeReport } from '#fleet/nodes/report.js';
import { getHeartbeatMs } from '#fleet/nodes/heartbeat.js';
import { hashJson } from '#fleet/plan/normalize.js';
import { getReleasedId } from '#fleet/upgrade/progress.js';
import type { KubeApi } from '#kube/client/api.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { getBackoffMs } from '#kube/workqueue/backoff.js';
import type { Clock } from '#kube/workqueue/clock.js';
import type { NodeUpgrader } from './node-upgrader.js';
import type { SpokeCache } from './spoke-cache.js';
import { SpokeEvaluator } from './spoke-evaluator.js';

/** Coalesces a burst of changes into one report, which limits the write rate. */
const DEBOUNCE_MS = 750;
const BACKOFF = { initialDelayMs: 1000, maxDelayMs: 15_000 };
const REPORT_REF = { name: REPORT_CONFIG_MAP, namespace: AGENT_NAMESPACE };

interface ReportContent {
  modules: ModuleReport[];
  summary: Pick<SpokeReport, 'isKmmInstalled' | 'omittedModuleCount' | 'releasedId'>;
  contentHash: string;
}

/** Writes the spoke's report on each change and heartbeat. */
export class ReportPublisher {
  readonly #evaluator: SpokeEvaluator;
  #publishedHash = '';
  #specsHash = '';
  /** This and `#nextHeartbeatTime` are monotonic times. */
  #specsChangeTime = 0;
  #nextHeartbeatTime = 0;

  constructor(
    private readonly api: KubeApi,
    private readonly cache: SpokeCache,
    private readonly upgrader: Pick<NodeUpgrader, 'writeError'>,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {
    this.#evaluator = new SpokeEvaluator((module, err) => log.warn({ module, err }, 'The Module cannot be evaluated'));
  }

  /** Resolves once `signal` is aborted. */
  async run(signal: AbortSignal): Promise<void> {
    let { changeSignal } = this.cache;
    let content: ReportContent | undefined;
    for (let failureCount = 0; ;) {
      await this.clock.sleepUntilAborted(DEBOUNCE_MS, signal);
      if (signal.aborted) return;
      if (!this.cache.isFresh) continue;
      if (!content) await this.#restoreDepartures();
      if (!content || changeSignal.aborted) content = this.#evaluateSpoke();
      ({ changeSignal } = this.cache);
      try {
        await this.#publishReportIfDue(content, signal);
        failureCount = 0;
        const delayMs = this.#nextHeartbeatTime - this.clock.monotonicNow();
        await this.clock.sleepUntilAborted(delayMs, AbortSignal.any([signal, changeSignal]));
      } catch (error) {
        if (!signal.aborted) this.log.warn({ cause: (error as Error).message }, 'Publishing the report failed');
        // The server may have applied the failed write, so the stored report is unknown.
        this.#publishedHash = '';
        await this.clock.sleepUntilAborted(getBackoffMs(++failureCount, BACKOFF), signal);
      }
    }
  }

  /**
   * Restores the node departures from the stored report. A drain can evict the agent, and the hub counts a departure
   * that is no longer reported as a node loss.
   */
  async #restoreDepartures(): Promise<void> {
    try {
      const configMap = await this.api.get<Manifest & { data?: Record<string, string> }>(CONFIG_MAPS, REPORT_REF);
      const report = JSON.parse(configMap?.data?.[REPORT_KEY] || '{}') as SpokeReport;
      if (report.version === REPORT_VERSION)
        this.#evaluator.restoreMemberships(report.modules, this.cache.getSnapshot());
    } catch (error) {
      this.log.warn({ cause: (error as Error).message }, 'Cannot restore the departures of the last report');
    }
  }

  #evaluateSpoke(): ReportContent {
    const snapshot = this.cache.getSnapshot();
    const modules = this.#evaluator.evaluateModules(snapshot, this.clock.now(), this.upgrader.writeError);
    const summary = {
      isKmmInstalled: snapshot.isKmmInstalled,
      omittedModuleCount: snapshot.modules.length - modules.length,
      releasedId: getReleasedId(snapshot),
    };
    const specsHash = hashJson(modules.map(({ name, specHash }) => [name, specHash]));
    if (specsHash !== this.#specsHash) this.#specsChangeTime = this.clock.monotonicNow();
    this.#specsHash = specsHash;
    return { modules, summary, contentHash: hashJson([modules, summary]) };
  }

  async #publishReportIfDue({ modules, summary, contentHash }: ReportContent, signal: AbortSignal): Promise<void> {
    const monotonicNow = this.clock.monotonicNow();
    if (contentHash === this.#publishedHash && monotonicNow < this.#nextHeartbeatTime) return;
    await this.api.patch(
      CONFIG_MAPS,
      REPORT_REF,
      { data: { [REPORT_KEY]: encodeReport(modules, this.clock.now(), summary) } },
      { signal },
    );
    if (!this.#publishedHash) this.log.info({ moduleCount: modules.length }, 'Published the report');
    this.#publishedHash = contentHash;
    this.#nextHeartbeatTime = monotonicNow + getHeartbeatMs(monotonicNow - this.#specsChangeTime);
  }
}
