import { getMedian, type BenchmarkOptions, type Measurement } from './measurement.js';

const formatNumber = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

function formatMedianAndRange(values: number[]): string {
  const range = values.length > 1 ? ` (${formatNumber(Math.min(...values))}–${formatNumber(Math.max(...values))})` : '';
  return formatNumber(getMedian(values)) + range;
}

function formatRow({ name, unit, product, baseline, goal }: Measurement): string[] {
  const value = getMedian(product) / (baseline ? getMedian(baseline) : 1);
  const ratioSuffix = baseline ? '×' : '';
  const isGoalMet = value <= (goal?.max ?? Infinity) && value >= (goal?.min ?? 0);
  const thresholdText = goal?.max === undefined ? `≥ ${goal?.min}` : `≤ ${goal.max}`;
  const goalResult = goal ? `${thresholdText}${ratioSuffix}: ${isGoalMet ? 'met' : '**missed**'}` : '';
  return [
    name,
    unit,
    formatMedianAndRange(product),
    baseline ? formatMedianAndRange(baseline) : '',
    baseline ? `${value.toFixed(2)}×` : '',
    goalResult,
  ];
}

/** A Markdown table: the median of the repeats, and their range. */
export function formatTable(measurements: Measurement[]): string {
  const header = ['Workload', 'Unit', 'modfleet', 'Baseline', 'Ratio', 'Goal'];
  return [header, header.map(() => '---'), ...measurements.map(formatRow)]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

/** Returns a rejection handler that prints the `measurements` of a failed suite, and throws the error again. */
export function createFailureHandler(measurements: Measurement[], { logProgress }: BenchmarkOptions) {
  return (error: unknown): never => {
    logProgress(`The suite failed. Its results so far:\n\n${formatTable(measurements)}`);
    throw error;
  };
}
