import type { MetricGate } from '../model/policy.js';

/** `Unknown`: the query failed or returned no data, which neither passes nor fails the cluster. */
export const GATE_OUTCOMES = ['Failed', 'Unknown', 'Passed'] as const;
export type GateOutcome = (typeof GATE_OUTCOMES)[number];

/** The result of one gate on one cluster. The field names are part of the REST API. */
export interface Measurement {
  gate: string;
  outcome: GateOutcome;
  /** The value that is closest to a limit, or furthest beyond it. Null if there is none, or it is infinite. */
  value: number | null;
  message: string;
}

export interface MeasurementRound {
  gates: readonly MetricGate[];
  /** One measurement for each of `gates`. */
  measurements: readonly Measurement[];
  /** When the first query was sent. */
  measuredAt: number;
}

/** The latest measurements of one delivery. In memory only. */
export interface GateResult extends MeasurementRound {
  /** The first measurement with the worst outcome. */
  worstMeasurement: Measurement;
  /** The start of the uninterrupted period in which every measurement passed; Infinity if the last did not. */
  passingSince: number;
}

/** The latest results of a rollout's metric gates. The field names are part of the REST API. */
export interface AnalysisReport {
  /** The number of clusters by the worst outcome of their gates. */
  clusters: Record<GateOutcome, number>;
  /** The measurements of the first 10 clusters, worst outcome first. */
  measurements: (Measurement & { cluster: string; measuredAt: string })[];
}

const MIN_INTERVAL_MS = 1000;
const MAX_INTERVAL_MS = 15_000;
const MEASUREMENTS_PER_SOAK = 8;

export function getMeasurementIntervalMs(soakMs: number): number {
  return Math.min(Math.max(soakMs / MEASUREMENTS_PER_SOAK, MIN_INTERVAL_MS), MAX_INTERVAL_MS);
}

/** `values` has one entry for each series in the cluster's result. */
export function evaluateGate(gate: MetricGate, values: readonly number[]): Measurement {
  const [min, max] = [gate.min ?? -Infinity, gate.max ?? Infinity];
  const getExcess = (value: number): number => Math.max(min - value || 0, value - max || 0);
  const isViolation = (value: number): boolean => value < min || value > max;
  const violations = values.filter(isViolation);
  if (values.length === 0) return toUnknownMeasurement(gate, 'the query returned no data');
  if (violations.length === 0 && values.some(Number.isNaN)) return toUnknownMeasurement(gate, 'the query returned NaN');

  const value = (violations.length > 0 ? violations : values).reduce((worstValue, candidateValue) =>
    getExcess(candidateValue) > getExcess(worstValue) ? candidateValue : worstValue,
  );
  const limitSuffix = value < min ? `, below min ${min}` : value > max ? `, above max ${max}` : '';
  return {
    gate: gate.name,
    outcome: isViolation(value) ? 'Failed' : 'Passed',
    value: Number.isFinite(value) ? value : null,
    message: `Metric gate ${gate.name} measured ${Number(value.toPrecision(6))}${limitSuffix}`,
  };
}

export function toUnknownMeasurement({ name }: MetricGate, cause: string): Measurement {
  return { gate: name, outcome: 'Unknown', value: null, message: `Metric gate ${name} has no value: ${cause}` };
}

/** `previousResult` is the last result of the same delivery and gates, if any. */
export function createGateResult(
  { gates, measurements, measuredAt }: MeasurementRound,
  previousResult: GateResult | undefined,
): GateResult {
  const getRank = ({ outcome }: Measurement): number => GATE_OUTCOMES.indexOf(outcome);
  const worstMeasurement = measurements.reduce((worstCandidate, measurement) =>
    getRank(measurement) < getRank(worstCandidate) ? measurement : worstCandidate,
  );
  const passingSince =
    worstMeasurement.outcome === 'Passed' ? Math.min(previousResult?.passingSince ?? Infinity, measuredAt) : Infinity;
  return { gates, measurements, worstMeasurement, measuredAt, passingSince };
}

export function shiftGateResult(result: GateResult, offsetMs: number): GateResult {
  return { ...result, measuredAt: result.measuredAt + offsetMs, passingSince: result.passingSince + offsetMs };
}
