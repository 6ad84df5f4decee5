import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Finding, Target } from '#contract/fleet.js';
import type { Rollout } from '#contract/rollout.js';
import type { ModuleSpec, SpokeModule } from '#fleet/model/module.js';
import { MODULES, SPOKE_MODULES } from '#fleet/model/names.js';
import type { Labels } from '#fleet/model/object.js';
import type { RolloutSpec } from '#fleet/model/policy.js';
import { buildModule, buildPolicy, KERNEL } from '#simulator/objects.js';
import { CANARY_WAVE } from '#test/rollout/spokes.js';
import { waitUntil } from '#test/wait-until.js';
import { CANARY_CLUSTER, INFRA_KERNEL, SIMULATED_CLUSTER, type ConformanceEnvironment } from './environment.js';
import { LATENCY_LIMIT_MS } from './false-status-monitor.js';
import type { SpecFields } from './module-specs.js';
import type { Behavior } from './spoke/kubelet.js';
import type { Machine } from './spoke/machine.js';
import type { Outcome, Task } from './spoke/pod.js';

const STEP_TIMEOUT_MS = Number(process.env.MODFLEET_CONFORMANCE_TIMEOUT_SECONDS ?? 120) * 1000;
/** Exceeds `LATENCY_LIMIT_MS`, and the soak duration plus the latency of one agent report. */
const FAULT_DURATION_MS = LATENCY_LIMIT_MS + 5000;

/** Scenarios by module name. Each scenario has its own module and three nodes. */
export type ScenarioTable = Record<string, { title: string; run(scenario: Scenario): Promise<void> }>;

type ExpectedFinding = Partial<Pick<Finding, 'state' | 'reason' | 'subject' | 'component' | 'nodes'>> & {
  message?: RegExp;
};

/** The steps and assertions of one scenario. */
export class Scenario {
  namespace = 'drivers';
  machines!: [a: Machine, b: Machine, c: Machine];
  #spec!: ModuleSpec;
  #rollout: RolloutSpec = {};
  /** The generation of the second wave's work when the rollout policy was applied. */
  #secondWaveGeneration: number | undefined;

  private constructor(
    readonly environment: ConformanceEnvironment,
    readonly name: string,
  ) {}

  static async create(environment: ConformanceEnvironment, name: string): Promise<Scenario> {
    const scenario = new Scenario(environment, name);
    const addMachine = (suffix: string): Promise<Machine> =>
      environment.kubelet.addMachine(`${name}-${suffix}`, KERNEL, { [name]: 'true' });
    environment.simulatedNodeLabels[name] = 'true';
    scenario.machines = await Promise.all([addMachine('a'), addMachine('b'), addMachine('c')]);
    return scenario;
  }

  /** The completed loads and unloads of this module. */
  get operations(): Task[] {
    return this.environment.kubelet.operations.filter(({ module }) => module === this.name);
  }

  /** The tag of the driver image on each node. */
  get loadedTags(): (string | undefined)[] {
    return this.machines.map(({ drivers }) => drivers.get(this.name)?.image.split(':')[1]);
  }

  setBehavior(behavior: Behavior): void {
    this.environment.kubelet.behaviors.set(this.name, behavior);
  }

  /** Replaces the current fault. Without `tag`, it applies to every image. */
  injectFault(action: Task['action'], tag = '', outcome: Outcome = 'Fail'): void {
    this.setBehavior((task) => (task.action === action && task.image.endsWith(tag) ? outcome : undefined));
  }

  clearFault(): void {
    this.environment.kubelet.behaviors.delete(this.name);
  }

  /** Creates the module on the hub, or replaces its spec. */
  async applyModule(fields: SpecFields, selector: Labels = {}): Promise<void> {
    const module = buildModule(this.name, { spokeNamespace: this.namespace, selector });
    this.#spec = module.spec.moduleSpec = { selector: { [this.name]: 'true' }, ...fields };
    await this.environment.hub.apply(module);
  }

  async deployModule(fields: SpecFields): Promise<void> {
    await this.applyModule(fields);
    await this.waitUntilHealthy();
  }

  /** Deploys `fields` as the stable revision. Later edits go to the canary first. */
  async deployModuleWithRollout(fields: SpecFields, rollout: RolloutSpec = {}): Promise<void> {
    await this.deployModule(fields);
    await this.environment.hub.waitForTargetStatus(this.name, SIMULATED_CLUSTER, 'Healthy/Available', STEP_TIMEOUT_MS);
    await this.updatePolicy({ waves: [CANARY_WAVE], soak: '3s', progressDeadline: '30m', ...rollout });
    await this.waitUntil(async () => {
      const { phase, revision, lastGood } = await this.getRollout();
      assert.deepEqual({ phase, lastGood }, { phase: 'Complete', lastGood: revision });
    });
    this.#secondWaveGeneration = await this.#getSecondWaveGeneration();
  }

  /** Resolves when the service has read the new policy. */
  async updatePolicy(rollout: RolloutSpec): Promise<void> {
    this.#rollout = { ...this.#rollout, ...rollout };
    const { metadata } = await this.environment.hub.apply(buildPolicy(this.name, { rollout: this.#rollout }));
    await this.waitUntil(async () =>
      assert.equal((await this.getRollout()).policyVersion, `${metadata.uid}/${metadata.generation}`),
    );
  }

  deleteModule(): Promise<void> {
    return this.environment.hub.deleteModule(this.name);
  }

  async deleteSpokeModule(): Promise<void> {
    const { metadata } = (await this.getSpokeModule())!;
    await this.environment.spoke.api.delete(SPOKE_MODULES, metadata, { uid: metadata.uid! });
  }

  /** Repairs the nodes, so that KMM can unload the driver, and deletes the module if it exists. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.clearFault();
    for (const machine of this.machines) if (!machine.isRunning) await machine.reboot();
    const { hub } = this.environment;
    if (await hub.api.get(MODULES, { name: this.name })) await this.deleteModule();
    // A service that restarts before it has acted on a deletion cannot know that it was approved, and keeps the work.
    await this.waitUntil(async () => {
      const work = await hub.findWork(this.name, CANARY_CLUSTER);
      assert.ok(!work || work.metadata.deletionTimestamp, 'The work of the deleted module is not being deleted');
    });
  }

  getTarget(): Promise<Target> {
    return this.environment.hub.getTarget(this.name, CANARY_CLUSTER);
  }

  getRollout(): Promise<Rollout> {
    return this.environment.hub.service.get(`/modules/${this.name}/rollout`);
  }

  getSpokeModule(): Promise<SpokeModule | undefined> {
    return this.environment.spoke.api.get(SPOKE_MODULES, { name: this.name, namespace: this.namespace });
  }

  waitUntil<T>(assertion: () => T | Promise<T>): Promise<T> {
    return waitUntil(assertion, STEP_TIMEOUT_MS, 1000);
  }

  waitForLoadedTags(...tags: (string | undefined)[]): Promise<void> {
    return this.waitUntil(() => assert.deepEqual(this.loadedTags, tags));
  }

  waitForTarget(expectedFields: Partial<Target>): Promise<Target> {
    return this.waitUntil(async () => {
      const target = await this.getTarget();
      assert.partialDeepStrictEqual(
        target,
        expectedFields,
        `Expected ${JSON.stringify(expectedFields)}, received ${JSON.stringify(target)}`,
      );
      return target;
    });
  }

  /** Waits until the nodes run the latest spec, and REST reports Healthy with `expectedEvidence`. */
  async waitUntilHealthy(): Promise<void> {
    await this.waitUntil(() => assert.deepEqual(this.environment.groundTruth.findDiscrepancies(this, this.#spec), []));
    await this.waitForTarget({ state: 'Healthy', upToDate: true, evidence: this.environment.expectedEvidence });
  }

  /** Waits until the target has a finding that matches `expected`, and none that names `INFRA_KERNEL`. */
  waitForFinding({ message = /./, ...expectedFields }: ExpectedFinding): Promise<Target> {
    return this.waitUntil(async () => {
      const target = await this.getTarget();
      const fields = Object.entries(expectedFields) as [keyof Finding, unknown][];
      const isMatch = (finding: Finding): boolean =>
        message.test(finding.message) && fields.every(([key, value]) => finding[key] === value);
      const findingsText = JSON.stringify(target.findings);
      assert.ok(
        target.findings.some(isMatch) && !findingsText.includes(INFRA_KERNEL),
        `Expected a finding ${JSON.stringify(expectedFields)} that matches ${message}, received ${target.state} with ${findingsText}`,
      );
      return target;
    });
  }

  /** Asserts that the finding appears, and persists after the monitor has had time to detect a false status. */
  async assertPersistentFinding(expected: ExpectedFinding): Promise<void> {
    await this.waitForFinding(expected);
    await sleep(FAULT_DURATION_MS);
    await this.waitForFinding(expected);
  }

  /**
   * Asserts that the canary has `expected`, and that the second wave never receives the revision. The deadline is shortened only after
   * the canary has had time to pass, so the result does not depend on the machine's load.
   */
  async assertCanaryFails(expected: ExpectedFinding): Promise<void> {
    await this.assertPersistentFinding(expected);
    await this.updatePolicy({ progressDeadline: '15s' });
    await this.waitUntil(async () => {
      await this.assertSecondWaveUnchanged();
      const rollout = await this.getRollout();
      assert.deepEqual(
        rollout.failures.map(({ cluster }) => cluster),
        [CANARY_CLUSTER],
        JSON.stringify(rollout),
      );
    });
  }

  /** Asserts that the monitor detects a false status that is a documented limitation, and discards that violation. */
  async assertFalseStatus(message: RegExp): Promise<void> {
    const { monitor } = this.environment;
    await this.waitUntil(() => assert.match(monitor.violations.get(this.name) ?? 'No false status', message));
    monitor.ignoreModule(this.name);
  }

  async assertSecondWaveUnchanged(): Promise<void> {
    assert.equal(
      await this.#getSecondWaveGeneration(),
      this.#secondWaveGeneration,
      'The second wave received the revision',
    );
  }

  waitForRolloutPhase(phase: Rollout['phase']): Promise<void> {
    return this.waitUntil(async () => {
      const rollout = await this.getRollout();
      assert.equal(rollout.phase, phase, `Expected the phase ${phase}, received ${JSON.stringify(rollout)}`);
    });
  }

  async #getSecondWaveGeneration(): Promise<number | undefined> {
    return (await this.environment.hub.waitForWork(this.name, SIMULATED_CLUSTER)).metadata.generation;
  }
}
