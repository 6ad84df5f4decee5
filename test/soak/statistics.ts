import { getMedian } from '../../bench/measurement.js';

/** Allowed heap growth, for compiled code and bounded caches. */
const HEAP_TOLERANCE_MIB = 5;
/** The RSS growth that V8 and the allocator can cause while the heap size is constant. */
const RSS_TOLERANCE_MIB = 25;
/** A run with fewer rounds has not finished warming up, so its memory usage is printed and not checked. */
const MIN_MEMORY_SAMPLE_COUNT = 15;

export interface MemorySample {
  rssMiB: number;
  /** The heap and external memory that is live after a garbage collection. */
  heapMiB: number;
}

export interface RoundResult extends MemorySample {
  faultNames: string[];
  reportCount: number;
  recoveryMs: number;
}

/** Fault counts, recovery times and memory samples of one run. */
export class SoakStatistics {
  readonly #rounds: RoundResult[] = [];

  /** Returns the round's log line. */
  recordRound(round: RoundResult): string {
    const outcome = `converged after ${formatSeconds(round.recoveryMs)}, heap ${round.heapMiB.toFixed(1)} MiB, RSS ${round.rssMiB.toFixed(0)} MiB`;
    return `Round ${this.#rounds.push(round)}: ${round.faultNames.join(', ') || 'no fault'}; ${outcome}`;
  }

  /**
   * Memory must not grow in the last third of the run. The first third is warm-up. For RSS the peaks are compared,
   * because it falls by a third whenever V8 shrinks its young generation.
   */
  findViolations(): string[] {
    if (this.#rounds.length < MIN_MEMORY_SAMPLE_COUNT) return [];
    const { heapMedians, rssPeaks } = this.#getMemoryTrend();
    const isGrowing =
      heapMedians[2]! > heapMedians[1]! + HEAP_TOLERANCE_MIB ||
      rssPeaks[2]! > Math.max(rssPeaks[0]!, rssPeaks[1]!) + RSS_TOLERANCE_MIB;
    return isGrowing ? [`Memory grows: ${this.#formatMemory()}`] : [];
  }

  /** `coveredCases` has one entry for each occurrence. */
  formatSummary(coveredCases: string[]): string {
    const faultNames = this.#rounds.flatMap((round) => round.faultNames);
    const reportCount = this.#rounds.reduce((sum, round) => sum + round.reportCount, 0);
    const recoveryTimesMs = this.#rounds.map(({ recoveryMs }) => recoveryMs);
    const recoverySummary = `${formatSeconds(getMedian(recoveryTimesMs))} at the median, ${formatSeconds(Math.max(...recoveryTimesMs))} at most`;
    return [
      ...['Faults:', ...formatCounts(faultNames), 'Rollouts:', ...formatCounts(coveredCases)],
      `${this.#rounds.length} rounds, with ${faultNames.length} faults and ${reportCount} random status changes.`,
      `From the end of a round's faults to convergence: ${recoverySummary}.`,
      `Memory: ${this.#formatMemory()}.`,
    ].join('\n');
  }

  /** Each array has one value in MiB for each third of the run. */
  #getMemoryTrend(): { heapMedians: number[]; rssPeaks: number[] } {
    const roundsPerThird = this.#rounds.length / 3;
    const roundGroups = [0, 1, 2].map((index) =>
      this.#rounds.slice(index * roundsPerThird, Math.ceil((index + 1) * roundsPerThird)),
    );
    return {
      heapMedians: roundGroups.map((rounds) => getMedian(rounds.map(({ heapMiB }) => heapMiB))),
      rssPeaks: roundGroups.map((rounds) => Math.max(...rounds.map(({ rssMiB }) => rssMiB))),
    };
  }

  #formatMemory(): string {
    const { heapMedians, rssPeaks } = this.#getMemoryTrend();
    const formatSizes = (sizesMiB: number[]): string =>
      `${sizesMiB.map((sizeMiB) => sizeMiB.toFixed(1)).join(', ')} MiB`;
    return `in each third of the run, the median live heap was ${formatSizes(heapMedians)}, and the peak RSS ${formatSizes(rssPeaks)}`;
  }
}

const formatSeconds = (durationMs: number): string => `${(durationMs / 1000).toFixed(1)} s`;

function formatCounts(names: string[]): string[] {
  const groups = Map.groupBy(names.toSorted(), (name) => name);
  return [...groups].map(([name, occurrences]) => `${String(occurrences.length).padStart(6)}  ${name}`);
}
