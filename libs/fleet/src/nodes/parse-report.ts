import { z } from 'zod';
import { POD_ROLES } from '../diagnosis/diagnosis.js';
import { isRecord } from '../model/object.js';
import { sanitizeText, tryParseJson } from '../text.js';
import {
  DEPARTURE_REASONS,
  MAX_REPORT_BYTES,
  NODE_STATES,
  REPORT_VERSION,
  sumCounts,
  type ModuleReport,
  type SpokeReport,
} from './report.js';

export interface ReportError {
  reason: 'Malformed' | 'Oversized' | 'UnsupportedVersion';
  message: string;
}

export type ReportParseResult = { report: SpokeReport; error?: undefined } | { report?: undefined; error: ReportError };

/** Keeps any sum of counts within a PostgreSQL integer. */
const MAX_COUNT = 100_000;
const MAX_TIME = Date.UTC(9999, 0);

const textSchema = z.string().overwrite((text) => sanitizeText(text));
const nameSchema = z.string().regex(/^[a-z0-9][a-z0-9.-]{0,252}$/, 'Expected a Kubernetes object name');
const countSchema = z.int().min(0).max(MAX_COUNT);
const timeSchema = z.int().min(0).max(MAX_TIME);
const nodeSetShape = { count: countSchema.min(1), names: z.array(nameSchema) };

const groupSchema = z.object({
  state: z.enum(NODE_STATES),
  kernel: textSchema.optional(),
  image: textSchema.optional(),
  version: textSchema.optional(),
  pluginImage: textSchema.optional(),
  hasOmittedImages: z.literal(true).optional(),
  cause: z.object({ reason: textSchema, message: textSchema, role: z.enum(POD_ROLES).optional() }).optional(),
  ...nodeSetShape,
});

const moduleSchema = z.object({
  name: nameSchema,
  namespace: nameSchema,
  specHash: z.string().regex(/^v\d{1,4}:[\w-]{1,128}$/, 'Expected a versioned hash'),
  isTerminating: z.boolean(),
  counts: z.object({ selected: countSchema, matching: countSchema, loaded: countSchema, pluginReady: countSchema }),
  groups: z.array(groupSchema),
  departures: z.array(z.object({ reason: z.enum(DEPARTURE_REASONS), leftAt: timeSchema, ...nodeSetShape })),
  toleratesCordon: z.literal(true).optional(),
  upgradeAttempt: timeSchema.optional(),
});

const reportSchema = z.object({
  version: z.literal(REPORT_VERSION),
  reportedAt: timeSchema,
  isKmmInstalled: z.boolean(),
  modules: z
    .array(moduleSchema.refine(hasConsistentCounts, 'The counts contradict each other or the groups'))
    .refine(hasUniqueModules, 'A Module is listed twice'),
  omittedModuleCount: countSchema,
  releasedId: z.int().optional(),
});

const compiledReportSchema = z.compile(reportSchema);

function hasConsistentCounts({ counts, groups, departures }: ModuleReport): boolean {
  const groupedCount = sumCounts(groups);
  const healthyCount = sumCounts(groups.filter(({ state }) => state === 'Ready' || state === 'AwaitingVersion'));
  return (
    Math.max(counts.loaded, counts.pluginReady, healthyCount) <= counts.matching &&
    counts.matching <= counts.selected &&
    counts.selected <= groupedCount &&
    groupedCount <= MAX_COUNT &&
    [...groups, ...departures].every(({ names, count }) => names.length <= count)
  );
}

function hasUniqueModules(modules: ModuleReport[]): boolean {
  return new Set(modules.map(({ namespace, name }) => `${namespace}/${name}`)).size === modules.length;
}

const buildError = (reason: ReportError['reason'], message: string): ReportParseResult => ({
  error: { reason, message },
});

/** Parses untrusted `text` from a spoke. Never throws. Unknown fields are dropped, and all text is sanitized. */
export function parseReport(text: unknown): ReportParseResult {
  if (typeof text !== 'string') return buildError('Malformed', 'The report is not a string');
  const byteCount = Buffer.byteLength(text);
  if (byteCount > MAX_REPORT_BYTES) {
    return buildError('Oversized', `The report has ${byteCount} bytes, and the limit is ${MAX_REPORT_BYTES}`);
  }
  const json = tryParseJson(text);
  if (json === undefined) return buildError('Malformed', 'The report is not valid JSON');
  if (isRecord(json) && typeof json.version === 'number' && json.version > REPORT_VERSION) {
    const message = `The report has version ${json.version}, and this hub reads version ${REPORT_VERSION}`;
    return buildError('UnsupportedVersion', message);
  }
  const { data, error } = compiledReportSchema.safeParse(json);
  if (data) return { report: data };
  const { path, message } = error.issues[0]!;
  return buildError('Malformed', sanitizeText(`The report is invalid at .${path.join('.')}: ${message}`));
}
