import { parseDuration } from '../duration.js';
import { matchesSelector, type LabelSelector } from '../model/label-selector.js';
import { isRecord, type Labels, type Manifest } from '../model/object.js';
import type { WindowSpec } from '../model/window.js';
import { formatIssue } from '../validation/field.js';
import { validateWindow } from '../validation/window.js';
import { CronSchedule } from './cron.js';
import { DEFAULT_TIME_ZONE, parseTimestamp } from './time-zone.js';

/** In epoch milliseconds. It includes `startTime` and excludes `endTime`. */
export interface Period {
  startTime: number;
  endTime: number;
}

/** A parsed MaintenanceWindow. */
export interface WindowView {
  name: string;
  uid: string | undefined;
  /** Undefined if the window matches every cluster. */
  clusterSelector: LabelSelector | undefined;
  /** Undefined if the window matches every module. */
  modules: readonly string[] | undefined;
  timeZone: string;
  /** The first validation error. If it is set, the window denies at all times. */
  error: string | undefined;
  /** Undefined if the window is invalid. */
  spec: WindowSpec | undefined;
  /** The first occurrence that ends after `time`; undefined if there is none. */
  getPeriod(time: number, timeZone: string): Period | undefined;
}

const PERIOD_KEYS: readonly unknown[] = ['type', 'schedule', 'duration', 'from', 'until', 'timeZone'];

/** An invalid window keeps its scope only if every error is in its period or type. Otherwise it matches everything. */
export function toWindowView(object: Manifest): WindowView {
  const { errors } = validateWindow(object);
  const hasValidScope = errors.every(({ path }) => path[0] === 'spec' && PERIOD_KEYS.includes(path[1]));
  const declaredSpec = (hasValidScope ? omitNulls(object.spec) : {}) as WindowSpec;
  const spec = errors.length === 0 ? declaredSpec : undefined;
  return {
    name: object.metadata.name,
    uid: object.metadata.uid,
    clusterSelector: declaredSpec.clusterSelector,
    modules: declaredSpec.modules,
    timeZone: spec?.timeZone ?? DEFAULT_TIME_ZONE,
    error: errors[0] && formatIssue(errors[0]),
    spec,
    getPeriod: spec ? createPeriodLookup(spec) : () => undefined,
  };
}

export const matchesCluster = ({ clusterSelector }: WindowView, labels: Labels): boolean =>
  !clusterSelector || matchesSelector(labels, clusterSelector);

export const matchesModule = ({ modules }: WindowView, module: string): boolean => modules?.includes(module) ?? true;

function createPeriodLookup({ schedule, duration, from, until }: WindowSpec): WindowView['getPeriod'] {
  if (schedule === undefined) {
    return (time, timeZone) => {
      const endTime = parseTimestamp(until!, timeZone)!;
      return endTime > time ? { startTime: parseTimestamp(from!, timeZone)!, endTime } : undefined;
    };
  }
  const cron = new CronSchedule(schedule);
  const durationMs = Math.round(parseDuration(duration!)!);
  return (time, timeZone) => {
    const startTime = cron.getNextStartTime(time - durationMs, timeZone);
    return { startTime, endTime: startTime + durationMs };
  };
}

function omitNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(omitNulls);
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, child]) => child !== null);
  return Object.fromEntries(entries.map(([key, child]) => [key, omitNulls(child)]));
}
