/** One row of the report. `product` and `baseline` have an entry for each repeat. */
export interface Measurement {
  name: string;
  unit: string;
  product: number[];
  baseline?: number[];
  /** Bounds on the ratio of `product` to `baseline`, or on `product` if there is no `baseline`. */
  goal?: { max?: number; min?: number };
}

/** The results of one repeat. */
export type SamplePair = Record<'product' | 'baseline', number>;

export interface FleetSize {
  clusterCount: number;
  moduleCount: number;
  seed: number;
}

export interface BenchmarkOptions extends FleetSize {
  repeatCount: number;
  logProgress: (text: string) => void;
}

export function getQuantile(values: readonly number[], fraction: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * fraction), values.length - 1)]!;
}

export const getMedian = (values: readonly number[]): number => getQuantile(values, 0.5);

export const unzipSamples = (pairs: SamplePair[]): Record<keyof SamplePair, number[]> => ({
  product: pairs.map(({ product }) => product),
  baseline: pairs.map(({ baseline }) => baseline),
});

/** Returns the duration of `runAction` in milliseconds. */
export async function measureMs(runAction: () => unknown): Promise<number> {
  const startTime = performance.now();
  await runAction();
  return performance.now() - startTime;
}

/** Calls `runAction` sequentially, `count` times, and returns the results. */
export async function runSequentially<T>(count: number, runAction: (index: number) => T | Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let index = 0; index < count; index++) results.push(await runAction(index));
  return results;
}
