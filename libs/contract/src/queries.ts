import { z } from 'zod';
import { SILENCE_STATUSES } from '#fleet/silences/silence.js';
import { Component, Reason, State } from './common.js';

const ParameterText = z
  .string()
  .min(1)
  .max(2048)
  .regex(/^\P{Cc}*$/u, 'must not contain control characters');
const TimestampParameter = z.iso
  .datetime({ offset: true, error: 'must be a time such as 2027-01-02T10:00:00Z (write a + as %2B)' })
  .transform((text) => new Date(text));

export const createIntegerSchema = (min: number, max: number): z.ZodCoercedNumber =>
  z.coerce.number(`must be an integer from ${min} to ${max}`).int().min(min).max(max);

/** Accepts one or more values, as `state=Failed,Degraded` or `state=Failed&state=Degraded`. */
const createListSchema = <T>(itemSchema: z.ZodType<T>): z.ZodType<T[]> =>
  z.preprocess((input) => [input].flat().flatMap((listText) => String(listText).split(',')), z.array(itemSchema));

/** A module's or a cluster's name in a path. */
export const ResourceName = ParameterText;

export const HubQuery = z.strictObject({ hub: ParameterText.optional() });

const ListQuery = HubQuery.extend({
  limit: createIntegerSchema(1, 1000).default(100),
  cursor: ParameterText.optional(),
  format: z.enum(['json', 'csv']).optional().describe('csv exports every page at once'),
});

const clusterFilters = {
  kernel: ParameterText.optional(),
  labelSelector: ParameterText.optional().describe("A Kubernetes label selector, on the cluster's labels"),
  search: ParameterText.optional().describe("Part of the cluster's name"),
};
const state = createListSchema(State).optional();
const reason = createListSchema(Reason).optional();
const module = ParameterText.optional();
const cluster = ParameterText.optional();
const at = TimestampParameter.optional().describe('The fleet as it was at this time');
const timeRange = { from: TimestampParameter.optional(), to: TimestampParameter.optional() };

const inventoryFilters = {
  image: ParameterText.optional().describe('Part of the name of an image that runs, in any case'),
  revision: ParameterText.optional().describe('The revision that is applied'),
};

export const SummaryQuery = HubQuery.extend({ at });
export const ModulesQuery = ListQuery.extend({ state });
export const ClustersQuery = ListQuery.extend({ state, ...clusterFilters });
export const TargetsQuery = ListQuery.extend({
  module,
  cluster,
  state,
  reason,
  problem: ParameterText.optional().describe('The `id` of a current problem'),
  silenced: z.stringbool('must be true or false').optional().describe('Whether a silence matches the target'),
  subject: ParameterText.optional().describe("A problem's subject"),
  component: Component.optional().describe("A problem's component"),
  ...inventoryFilters,
  ...clusterFilters,
  at,
});
export const ImagesQuery = ListQuery.extend({ module, ...inventoryFilters, at });
export const ImageNodesQuery = ImagesQuery.extend({ cluster, ...clusterFilters });
export const NodesQuery = ListQuery.pick({ hub: true, format: true });
export const RevisionsQuery = ListQuery.extend({});
export const RevisionDiffQuery = HubQuery.extend({
  from: ParameterText.optional().describe('A revision. Default: the one before `to`'),
  to: ParameterText.optional().describe('A revision. Default: the latest'),
});
export const TargetCountsQuery = TargetsQuery.omit({ state: true, limit: true, cursor: true, format: true });
export const MapQuery = HubQuery.extend({ module, state, reason, ...clusterFilters });
export const ProblemsQuery = ListQuery.extend({ module, state });
export const SilencesQuery = ListQuery.extend({
  status: createListSchema(z.enum(SILENCE_STATUSES)).optional(),
  module: ResourceName.optional().describe('The silences that name this module, or match every module'),
  cluster: ResourceName.optional().describe('The silences that name this cluster, or match every cluster'),
});
export const KernelsQuery = ListQuery.extend({
  kernel: ParameterText.optional().describe('A kernel version, which no cluster needs to run yet'),
});
export const WindowsQuery = ListQuery.extend({ name: ParameterText.optional(), module, cluster });
export const HistoryQuery = ListQuery.extend({ module, cluster, state, ...timeRange });
export const SeriesQuery = HubQuery.extend({
  module,
  ...timeRange,
  points: createIntegerSchema(2, 500).default(60),
});
export const ReadinessQuery = HubQuery.extend({
  for: z.enum(['healthy', 'applied']).default('healthy'),
  ignoreSilenced: z.stringbool('must be true or false').default(false).describe('Exclude silenced targets'),
  labelSelector: clusterFilters.labelSelector,
});
export const PreflightQuery = HubQuery.extend({
  kernel: z.string('is required').regex(/^[\w.+~-]{1,128}$/, 'must be a kernel version such as 5.14.0-427.el9.x86_64'),
  labelSelector: clusterFilters.labelSelector,
  allowUnchecked: z.stringbool().default(false).describe('Pass a module whose image check is turned off'),
});

export type HubQuery = z.infer<typeof HubQuery>;
export type SummaryQuery = z.infer<typeof SummaryQuery>;
export type ModulesQuery = z.infer<typeof ModulesQuery>;
export type ClustersQuery = z.infer<typeof ClustersQuery>;
export type TargetsQuery = z.infer<typeof TargetsQuery>;
export type ImagesQuery = z.infer<typeof ImagesQuery>;
export type ImageNodesQuery = z.infer<typeof ImageNodesQuery>;
export type NodesQuery = z.infer<typeof NodesQuery>;
export type RevisionsQuery = z.infer<typeof RevisionsQuery>;
export type RevisionDiffQuery = z.infer<typeof RevisionDiffQuery>;
export type TargetCountsQuery = z.infer<typeof TargetCountsQuery>;
export type MapQuery = z.infer<typeof MapQuery>;
export type ProblemsQuery = z.infer<typeof ProblemsQuery>;
export type SilencesQuery = z.infer<typeof SilencesQuery>;
export type KernelsQuery = z.infer<typeof KernelsQuery>;
export type HistoryQuery = z.infer<typeof HistoryQuery>;
export type SeriesQuery = z.infer<typeof SeriesQuery>;
export type PreflightQuery = z.infer<typeof PreflightQuery>;
export type ReadinessQuery = z.infer<typeof ReadinessQuery>;
export type WindowsQuery = z.infer<typeof WindowsQuery>;
