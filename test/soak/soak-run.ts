import assert from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { SeededRandom } from '#simulator/random.js';
import type { Freshness } from '#test/service.js';
import { waitUntil } from '#test/wait-until.js';
import { checkHistory, checkResponses } from './check-responses.js';
import { checkWorks, checkWrites, listWorks, type Round, type WorksByTarget } from './check-works.js';
import { applyEdits, listEdits, populateHub, reportStatuses, type Edit } from './churn.js';
import type { SoakEnvironment } from './environment.js';
import { HUB_RESTORE_FAULT, pickFaults, type Fault } from './faults.js';
import { createInitialModel, createNextModel, type FleetModel } from './model.js';
import { RolloutScenario } from './rollouts/scenario.js';
import { SoakStatistics } from './statistics.js';

const EDIT_WINDOW_MS = 4000;
/** The minimum time between two rounds' faults. Most faults reset the rollouts' soak timers, so rollouts progress only in this interval. */
const FAULT_INTERVAL_MS = 10_000;
export const RECOVERY_TIMEOUT_MS = 120_000;

export interface SoakOptions {
  seed: number;
  clusterCount: number;
  moduleCount: number;
  hasFaults: boolean;
  /** Timeout for works and responses to match the model, once the service has observed a round's edits. */
  convergenceTimeoutMs: number;
}

/** Runs rounds of edits and faults. Each method returns the violated invariants, or throws an AssertionError. */
export class SoakRun {
  readonly statistics = new SoakStatistics();
  readonly #rolloutScenario: RolloutScenario;
  #model: FleetModel;
  #works: WorksByTarget = new Map();
  #roundCount = 0;

  constructor(
    private readonly environment: SoakEnvironment,
    private readonly options: SoakOptions,
  ) {
    this.#model = createInitialModel(new SeededRandom(options.seed), options.clusterCount, options.moduleCount);
    this.#rolloutScenario = new RolloutScenario(environment, options.seed);
  }

  async start(): Promise<string[]> {
    await populateHub(this.environment.hub, this.#model);
    await this.#rolloutScenario.editor.populateHub();
    await this.environment.startReplicas();
    void this.#rolloutScenario.runOperator();
    const round = { previousModel: { ...this.#model, modules: {} }, nextModel: this.#model, works: this.#works };
    await this.#waitForConvergence(round, 0, RECOVERY_TIMEOUT_MS);
    return this.#checkRound(round);
  }

  async runRound(): Promise<string[]> {
    const random = new SeededRandom(`${this.options.seed}/${++this.#roundCount}`);
    const faults = this.options.hasFaults ? pickFaults(random) : [];
    // A restore would revert the round's edits. It still reverts the statuses, actions and rollouts' progress.
    const hasEdits = !faults.includes(HUB_RESTORE_FAULT);
    const round = {
      previousModel: this.#model,
      nextModel: hasEdits ? createNextModel(this.#model, random) : this.#model,
      works: this.#works,
    };
    this.#model = round.nextModel;
    const edits = hasEdits
      ? [...listEdits(this.environment.hub, round), ...this.#rolloutScenario.pickEdits(random)]
      : [];
    const reportCount = await this.#injectFaults(faults, edits, random);
    const faultsEndedAt = Date.now();
    this.#rolloutScenario.spokes.refreshSpokes();
    await this.#waitForConvergence(round, faultsEndedAt, this.options.convergenceTimeoutMs);
    const recoveryMs = Date.now() - faultsEndedAt;
    if (faults.length > 0) await sleep(Math.max(0, FAULT_INTERVAL_MS - recoveryMs));
    this.#rolloutScenario.editor.confirmRestrictions();
    const memorySample = await this.environment.measureMemory();
    const faultNames = faults.map(({ name }) => name);
    console.log(this.statistics.recordRound({ faultNames, reportCount, recoveryMs, ...memorySample }));
    return this.#checkRound(round);
  }

  stop(): Promise<void> {
    return this.#rolloutScenario.stop();
  }

  /** Applies `edits` and reports random statuses meanwhile. Returns the number of status changes. */
  async #injectFaults(faults: Fault[], edits: Edit[], random: SeededRandom): Promise<number> {
    const { environment } = this;
    const reportAbortController = new AbortController();
    const statusRandom = new SeededRandom(random.nextFloat());
    const reportCount = reportStatuses(environment.hub, this.#model, statusRandom, reportAbortController.signal);
    const faultInjections = faults.map(({ name, injectFault }) =>
      sleep(random.nextFloat() * EDIT_WINDOW_MS).then(() =>
        injectFault(environment, new SeededRandom(`${this.options.seed}/${this.#roundCount}/${name}`)),
      ),
    );
    await Promise.all([applyEdits(edits, random, EDIT_WINDOW_MS), ...faultInjections, sleep(EDIT_WINDOW_MS)]).finally(
      () => reportAbortController.abort(),
    );
    return reportCount;
  }

  /** Waits until the service has observed the hub as of `minObservedTime`, and its works and responses match the model. */
  async #waitForConvergence(round: Round, minObservedTime: number, timeoutMs: number): Promise<void> {
    const { hub, replicas, longLivedReplica } = this.environment;
    const checkFreshness = async (): Promise<void> => {
      const { observedAt } = await longLivedReplica.get<Freshness>('/summary');
      assert(Date.parse(observedAt) > minObservedTime, `observedAt is ${observedAt}, before the end of the round`);
    };
    await waitUntil(checkFreshness, RECOVERY_TIMEOUT_MS).catch(throwViolation);
    for (const replica of replicas) {
      const checkReplica = async (): Promise<void> => {
        this.#works = await listWorks(hub.api);
        checkWorks(round, this.#works);
        await checkResponses(replica, round.nextModel, this.#works);
      };
      await waitUntil(checkReplica, timeoutMs).catch(throwViolation);
    }
  }

  async #checkRound(round: Round): Promise<string[]> {
    const { auditLog, hub } = this.environment;
    const endTime = Date.now();
    const writes = await auditLog.readNewWrites();
    const violations = this.#rolloutScenario.findViolations(writes, endTime);
    checkWrites(round, writes);
    await checkHistory(hub.databaseUrl);
    return violations;
  }
}

function throwViolation({ message }: Error): never {
  assert.fail(message);
}
