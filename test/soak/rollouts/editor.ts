import { TIME_ZONE_ANNOTATION, WINDOWS } from '#fleet/model/names.js';
import type { Spoke } from '#simulator/kmm.js';
import { KERNEL } from '#simulator/objects.js';
import type { SeededRandom } from '#simulator/random.js';
import type { TestHub } from '#test/hub.js';
import type { Edit } from '../churn.js';
import type { EventRecorder, Restrictions } from './events.js';
import { DEFECTS, getTagNumber, ROLLOUT_MODULES, REGIONS, SIMULATED_CLUSTERS, type RolloutModule } from './fleet.js';
import { buildFreeze, buildRolloutModule, buildRolloutPolicy, SCHEDULED_WINDOW } from './manifests.js';
import { MIN_NODE_COUNT, type SimulatedSpokes } from './spokes.js';

const NEW_KERNEL = '5.14.0-570.el9.x86_64';
const MAX_NODE_COUNT = 6;

/** Makes random edits to `ROLLOUT_MODULES`, `SIMULATED_CLUSTERS` and the freeze window. */
export class FleetEditor {
  readonly #modules = new Map(ROLLOUT_MODULES.map(({ name }) => [name, { tag: 'v1', hasSelectorTypo: false }]));
  readonly #deselectedModules = new Map<string, string>();
  #restrictions: Restrictions = { pinnedClusters: [], offlineClusters: [], freeze: undefined };

  constructor(
    private readonly hub: TestHub,
    private readonly spokes: SimulatedSpokes,
    private readonly recordEvent: EventRecorder,
  ) {}

  async populateHub(): Promise<void> {
    const moduleLabels = Object.fromEntries(ROLLOUT_MODULES.map(({ name }) => [name, 'true']));
    for (const { name, ring, region, timeZone } of SIMULATED_CLUSTERS) {
      const annotations = { [TIME_ZONE_ANNOTATION]: timeZone.name };
      await this.hub.addCluster(name, { labels: { ring, region, ...moduleLabels }, annotations });
    }
    await this.hub.api.apply(WINDOWS, SCHEDULED_WINDOW);
    for (const module of ROLLOUT_MODULES) {
      await this.hub.apply(buildRolloutPolicy(module));
      await this.hub.apply(buildRolloutModule(module, 'v1'));
    }
  }

  /** Returns one round's edits, at most one for each object. Each is idempotent. */
  pickEdits(random: SeededRandom, isInProgress: (module: string) => boolean): Edit[] {
    const previousRestrictions = this.#restrictions;
    const edits = [
      ...ROLLOUT_MODULES.map((module) => this.#pickModuleEdit(module, isInProgress(module.name), random)),
      ...SIMULATED_CLUSTERS.map(({ name }) => this.#pickClusterEdit(name, random)),
      random.nextBoolean(0.25) ? this.#pickFreeze(random) : undefined,
    ];
    const { pinnedClusters, offlineClusters, freeze } = this.#restrictions;
    this.recordEvent({
      type: 'restrictionsChanged',
      pinnedClusters: pinnedClusters.filter((name) => previousRestrictions.pinnedClusters.includes(name)),
      offlineClusters: offlineClusters.filter((name) => previousRestrictions.offlineClusters.includes(name)),
      freeze: freeze === previousRestrictions.freeze ? freeze : undefined,
    });
    return edits.filter((edit) => edit !== undefined);
  }

  /** Call once the service has observed the edits. The checker enforces their restrictions from then on. */
  confirmRestrictions(): void {
    this.recordEvent({ type: 'restrictionsChanged', ...this.#restrictions });
  }

  #pickModuleEdit(module: RolloutModule, isInProgress: boolean, random: SeededRandom): Edit | undefined {
    const spec = this.#modules.get(module.name)!;
    if (spec.hasSelectorTypo || random.nextBoolean(0.06)) spec.hasSelectorTypo = !spec.hasSelectorTypo;
    else if (random.nextBoolean(isInProgress ? 0.15 : 0.7)) {
      const defectSuffix = random.nextBoolean(0.35) ? `-${random.pickItem(DEFECTS)}` : '';
      spec.tag = `v${getTagNumber(spec.tag) + 1}${defectSuffix}`;
    } else return undefined;
    return () => this.hub.apply(buildRolloutModule(module, spec.tag, spec.hasSelectorTypo));
  }

  /** Each abnormal condition has a higher probability to end than to begin, so that most clusters participate in a rollout. */
  #pickClusterEdit(cluster: string, random: SeededRandom): Edit | undefined {
    const { nodes, isOffline, isAgentStopped, protectedPods } = this.spokes.getSpoke(cluster);
    const shouldToggle = (isSet: unknown, probability: number): boolean =>
      random.nextBoolean(isSet ? 0.3 : probability);
    const isPinned = this.#restrictions.pinnedClusters.includes(cluster);
    if (shouldToggle(isPinned, 0.12)) {
      this.#toggleRestriction('pinnedClusters', cluster);
      return () => this.hub.labelCluster(cluster, { certified: isPinned ? null : 'true' });
    }
    if (shouldToggle(this.#deselectedModules.has(cluster), 0.04)) return this.#toggleSelection(cluster, random);
    if (shouldToggle(isOffline, 0.02)) {
      this.#toggleRestriction('offlineClusters', cluster);
      return this.#buildSpokeEdit(cluster, { isOffline: !isOffline });
    }
    if (shouldToggle(isAgentStopped, 0.01)) return this.#buildSpokeEdit(cluster, { isAgentStopped: !isAgentStopped });
    if (shouldToggle(protectedPods?.length, 0.01))
      return this.#buildSpokeEdit(cluster, { protectedPods: protectedPods?.length ? [] : [`job-${nodes[1]!.name}`] });
    if (isOffline || random.nextFloat() > 0.06) return undefined;
    if (nodes.length > random.nextInteger(MIN_NODE_COUNT, MAX_NODE_COUNT - 1))
      return this.#buildSpokeEdit(cluster, { nodes: nodes.slice(0, -1) });
    const node = this.spokes.createNode(random.pickItem([KERNEL, NEW_KERNEL]));
    return this.#buildSpokeEdit(cluster, { nodes: [...nodes, node] });
  }

  #toggleRestriction(key: 'pinnedClusters' | 'offlineClusters', cluster: string): void {
    const clusters = new Set(this.#restrictions[key]).symmetricDifference(new Set([cluster]));
    this.#restrictions = { ...this.#restrictions, [key]: [...clusters] };
  }

  #toggleSelection(cluster: string, random: SeededRandom): Edit {
    const deselectedModule = this.#deselectedModules.get(cluster);
    const module = deselectedModule ?? random.pickItem(ROLLOUT_MODULES).name;
    if (deselectedModule) this.#deselectedModules.delete(cluster);
    else this.#deselectedModules.set(cluster, module);
    return () => this.hub.labelCluster(cluster, { [module]: deselectedModule ? 'true' : null });
  }

  /** Changes the spoke, and then its ManagedCluster's status, as the registration agent does. */
  #buildSpokeEdit(cluster: string, changes: Partial<Spoke>): Edit {
    return () => {
      this.spokes.updateSpoke(cluster, changes);
      const { nodes, isOffline } = this.spokes.getSpoke(cluster);
      const kernels = [...new Set(nodes.map(({ kernel }) => kernel))];
      return this.hub.updateClusterStatus(cluster, { kernels, isAvailable: !isOffline });
    };
  }

  #pickFreeze(random: SeededRandom): Edit {
    const startTime = Date.now() + random.nextInteger(-30, 20) * 1000;
    const freeze = {
      region: random.pickItem(REGIONS),
      startTime,
      endTime: startTime + random.nextInteger(60, 100) * 1000,
    };
    this.#restrictions = { ...this.#restrictions, freeze };
    return () => this.hub.api.apply(WINDOWS, buildFreeze(freeze.region, freeze.startTime, freeze.endTime));
  }
}
