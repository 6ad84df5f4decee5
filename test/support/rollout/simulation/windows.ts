import { WINDOWS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import { buildWindow } from '#simulator/objects.js';
import {
  getTagNumber,
  type FleetSimulation,
  type Invariant,
  type Operation,
  type WorkChange,
} from './fleet-simulation.js';

/** An Allow window for the ring `late` in each even minute, random freezes, and a model of when they permit a write. */
export class SimulatedWindows implements Invariant {
  /** The number of writes that a window governed and permitted, and of exempt writes outside a window. */
  readonly counts = { permitted: 0, exempt: 0 };
  readonly operations: Operation[] = [{ name: 'declare freeze', weight: 2, run: () => this.#declareFreeze() }];
  #freeze = { startTime: 0, endTime: 0 };
  /** The clusters that were open at `time`. A write can precede an operation in the same instant. */
  #openClustersSnapshot = { time: NaN, clusters: new Set<string>() };

  constructor(private readonly simulation: FleetSimulation) {}

  async installWindows(): Promise<void> {
    const clusterSelector = { matchLabels: { ring: 'late' } };
    const window = buildWindow('even', { type: 'Allow', clusterSelector, schedule: '*/2 * * * *', duration: '1m' });
    await this.simulation.environment.applyObject(window);
    this.simulation.invariants.push(this);
  }

  async removeWindows(): Promise<void> {
    const { invariants, environment } = this.simulation;
    invariants.splice(invariants.indexOf(this), 1);
    for (const { metadata } of (await environment.api.list<Manifest>(WINDOWS, {})).items)
      await environment.api.delete(WINDOWS, metadata, { uid: metadata.uid! });
  }

  beforeOperation(): void {
    const { now, clusters } = this.simulation;
    if (this.#openClustersSnapshot.time !== now) this.#openClustersSnapshot = { time: now, clusters: new Set() };
    for (const name of clusters.keys()) if (this.#isOpen(name)) this.#openClustersSnapshot.clusters.add(name);
  }

  /** Outside a window, the hub makes no write except a first delivery or a rollback. */
  onWorkChange({ cluster, previousTag, tag }: WorkChange): void {
    const { now, clusters } = this.simulation;
    if (!clusters.has(cluster)) return;
    const isExempt = !previousTag || (tag !== undefined && getTagNumber(tag) < getTagNumber(previousTag));
    const wasOpen = this.#openClustersSnapshot.time === now && this.#openClustersSnapshot.clusters.has(cluster);
    if (wasOpen || this.#isOpen(cluster)) this.counts.permitted += Number(!isExempt);
    else if (isExempt) this.counts.exempt++;
    else throw new Error(`${cluster} changed from ${previousTag} to ${tag} outside its window`);
  }

  #isOpen(cluster: string): boolean {
    const { clusters, environment } = this.simulation;
    const wallTime = environment.clock.now();
    const isLate = clusters.get(cluster)!.metadata.labels?.ring === 'late';
    if (environment.offlineAgents.has(cluster) && (isLate || wallTime < this.#freeze.endTime)) return false;
    const isFrozen = this.#freeze.startTime <= wallTime && wallTime < this.#freeze.endTime;
    return !isFrozen && (!isLate || new Date(wallTime).getUTCMinutes() % 2 === 0);
  }

  async #declareFreeze(): Promise<void> {
    const { random, environment } = this.simulation;
    const startTime = environment.clock.now() + random.pickItem([-1000, 1000, 10_000]);
    const endTime = startTime + random.pickItem([5000, 40_000]);
    const [from, until] = [new Date(startTime).toISOString(), new Date(endTime).toISOString()];
    await environment.applyObject(buildWindow('freeze', { type: 'Deny', from, until }));
    this.#freeze = { startTime, endTime };
  }
}
