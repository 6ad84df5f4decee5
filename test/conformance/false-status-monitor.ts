import { setTimeout as sleep } from 'node:timers/promises';
import type { Target } from '#contract/fleet.js';

/**
 * Maximum time for which REST may contradict the nodes. The agent reports within 1 s; the remainder is a margin for the
 * work agent, the hub and CPU contention. It is less than `FAULT_DURATION_MS`.
 */
export const LATENCY_LIMIT_MS = 15_000;
const POLL_INTERVAL_MS = 400;

export interface MonitorSource {
  /** Rejects while the service is down. */
  listTargets(): Promise<{ items: Target[]; stale: boolean }>;
  /** Describes each difference between `target` and the spoke. */
  findContradictions(target: Target): string[];
}

interface Contradiction {
  startTime: number;
  message: string;
}

/** Polls REST for the whole run, and records each target that contradicts the nodes for over `LATENCY_LIMIT_MS`. */
export class FalseStatusMonitor {
  /** The first false status of each module. */
  readonly violations = new Map<string, string>();
  #comparisonCount = 0;
  /** The current contradictions, by module name. */
  #contradictions = new Map<string, Contradiction>();
  /** The longest contradiction that ended within the limit. */
  #longestContradiction = { durationMs: 0, message: 'none' };
  readonly #ignoredModules = new Set<string>();
  #isStopped = false;
  readonly #completion: Promise<void>;

  constructor(private readonly source: MonitorSource) {
    this.#completion = this.#pollTargets();
  }

  ignoreModule(module: string): void {
    this.#ignoredModules.add(module);
    this.#contradictions.delete(module);
    this.violations.delete(module);
  }

  formatSummary(): string {
    const { durationMs, message } = this.#longestContradiction;
    return `Compared ${this.#comparisonCount} target states. REST lagged by at most ${Math.round(durationMs)} ms: ${message}\n`;
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    return this.#completion;
  }

  async #pollTargets(): Promise<void> {
    while (!this.#isStopped) {
      const response = await this.source.listTargets().catch(() => undefined);
      this.#compareTargets(response && !response.stale ? response.items : []);
      await sleep(POLL_INTERVAL_MS);
    }
  }

  #compareTargets(targets: readonly Target[]): void {
    const now = performance.now();
    const previousContradictions = this.#contradictions;
    this.#contradictions = new Map();
    this.#comparisonCount += targets.length;
    for (const target of targets) {
      const { module, state, upToDate } = target;
      const contradictions = this.source.findContradictions(target);
      if (contradictions.length === 0 || this.#ignoredModules.has(module)) continue;
      const startTime = previousContradictions.get(module)?.startTime ?? now;
      const message = `${state} with upToDate ${upToDate}, but ${contradictions.join('; ')}`;
      this.#contradictions.set(module, { startTime, message });
      if (now - startTime > LATENCY_LIMIT_MS) this.violations.getOrInsert(module, message);
    }
    for (const [module, { startTime, message }] of previousContradictions) {
      const hasEnded = !this.#contradictions.has(module) && !this.violations.has(module);
      if (hasEnded && now - startTime > this.#longestContradiction.durationMs)
        this.#longestContradiction = { durationMs: now - startTime, message };
    }
  }
}
