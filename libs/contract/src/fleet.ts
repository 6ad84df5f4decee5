import { z } from 'zod';
import { EVIDENCE_KINDS } from '#fleet/health/health.js';
import {
  Component,
  ComponentCounts,
  Count,
  createVersionSchema,
  Freshness,
  Issue,
  Labels,
  Reason,
  State,
  StateCounts,
  Timestamp,
} from './common.js';
import { Rollout } from './rollout.js';
import { HOLD_REASONS } from '#fleet/plan/hold.js';

const HealthStatus = z.object({ state: State, reason: Reason, message: z.string() });

export const Finding = HealthStatus.extend({
  component: Component.optional(),
  subject: z
    .string()
    .optional()
    .describe('The kernel, image, node cause or conflicting module that causes the finding'),
  heldBy: Reason.optional().describe('For KernelUnmapped: the reason that a mapped kernel is excluded from the work'),
  nodes: Count.optional(),
  since: Timestamp.describe('When this cause began. An outage of the cluster does not reset it'),
});

export const TargetImage = z.object({
  component: Component,
  image: z.string(),
  nodes: Count.optional().describe('The nodes that run it, if evidence is Nodes'),
  unconfirmed: z
    .literal(true)
    .optional()
    .describe('Set if it is unknown whether any node runs it, because no current and complete report shows that'),
});

export const Hold = z.object({
  reason: z.enum(HOLD_REASONS),
  message: z.string(),
  until: Timestamp.nullable().describe('When the hold ends. Null if no end is scheduled'),
});

export const Target = z.object({
  hub: z.string(),
  module: z.string(),
  cluster: z.string(),
  ...HealthStatus.shape,
  since: Timestamp.describe('When the state or reason last changed'),
  revision: z.string().nullable().describe('The revision of the work'),
  version: createVersionSchema('revision'),
  applied: z.boolean().describe("The module's latest revision is applied on the cluster"),
  upToDate: z
    .boolean()
    .nullable()
    .describe(
      'The evidence shows that the latest revision runs. Null if only counts exist and container.version is set',
    ),
  evidence: z
    .enum(EVIDENCE_KINDS)
    .describe("The source of the state: the agent's report on each node, or KMM's counts"),
  appliedRevision: z.string().nullable().describe('The last revision that the cluster applied'),
  appliedVersion: createVersionSchema('appliedRevision'),
  images: z
    .array(TargetImage)
    .describe(
      'The images that nodes run or, if evidence is Counts, those of appliedRevision. Includes any `unconfirmed` ones',
    ),
  waitingFor: Hold.nullable().describe('Why a change is withheld from the target, and until when'),
  components: ComponentCounts,
  silencedUntil: Timestamp.nullable().describe('When the last silence that matches the target ends'),
  findings: z.array(Finding),
  lastKnown: HealthStatus.nullable(),
});

const Totals = z.object({ targets: Count, states: StateCounts, components: ComponentCounts });

export const Module = z.object({
  hub: z.string(),
  name: z.string(),
  state: State,
  ...Totals.shape,
  applied: Count.describe('Targets with the latest revision applied'),
  upToDate: Count,
  upToDateUnknown: Count.describe('Targets whose upToDate is null'),
  uid: z.string(),
  generation: Count,
  revision: z.string().nullable().describe('Null while the spec is invalid, or a required policy is missing'),
  version: createVersionSchema('revision'),
  selector: Labels,
  spokeNamespace: z.string(),
  faults: z.array(Issue),
  warnings: z.array(Issue),
  rollout: Rollout.nullable(),
});

export const Cluster = z.object({
  hub: z.string(),
  name: z.string(),
  state: State,
  ...Totals.shape,
  available: z.boolean(),
  kubernetesVersion: z.string().nullable(),
  labels: Labels,
  kernels: z.array(z.string()),
  agentFinding: HealthStatus.extend({ since: Timestamp })
    .nullable()
    .describe("Why the cluster's agent work is rejected, or its agent has never reported. It does not affect `state`"),
});

export const Hub = Freshness.extend({
  name: z.string(),
  mode: z.enum(['manage', 'observe']),
  notice: z.string().nullable().describe('A condition that requires operator action'),
  observedAt: Timestamp.nullable(),
});

export const Summary = Freshness.extend({
  modules: Count,
  clusters: Count,
  ...Totals.shape,
  observedAt: Timestamp.nullable().describe('The earliest observedAt of the hubs'),
  hubs: z.array(Hub),
});

export const TargetCounts = Freshness.extend({ states: StateCounts });

/** The state of every target in a compact encoding, for the dashboard's map. */
export const FleetMap = Freshness.extend({
  modules: z.array(z.string()),
  states: z.array(State),
  clusters: z.array(
    z.object({
      hub: z.string(),
      name: z.string(),
      cells: z.string().describe('For each of `modules`, a digit that indexes `states`, or "." for no target'),
    }),
  ),
});

/** Whether a module's latest spec is applied, or healthy, on all its clusters. `modfleet wait` polls it. */
export const Readiness = Freshness.extend({
  outcome: z.enum(['ready', 'waiting', 'failed']),
  message: z.string(),
  done: Count,
  targets: Count,
  causes: z.array(z.string()),
});

export type Finding = z.infer<typeof Finding>;
export type TargetImage = z.infer<typeof TargetImage>;
export type Target = z.infer<typeof Target>;
export type Module = z.infer<typeof Module>;
export type Cluster = z.infer<typeof Cluster>;
export type Hub = z.infer<typeof Hub>;
export type Summary = z.infer<typeof Summary>;
export type TargetCounts = z.infer<typeof TargetCounts>;
export type FleetMap = z.infer<typeof FleetMap>;
export type Readiness = z.infer<typeof Readiness>;
