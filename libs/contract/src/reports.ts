import { z } from 'zod';
import { Component, Count, createVersionSchema, Freshness, Reason, State, StateCounts, Timestamp } from './common.js';
import { Finding } from './fleet.js';

export const Problem = z.object({
  hub: z.string(),
  id: z.string().describe('Identifies the module and the cause. `/targets?problem=ID` lists the affected targets'),
  module: z.string(),
  state: State,
  reason: Reason,
  component: Component.nullable(),
  subject: z.string().nullable(),
  heldBy: Reason.optional().describe('For KernelUnmapped: the reason that a mapped kernel is excluded from the work'),
  summary: z.string().describe('The cause, without the counts of any single cluster'),
  remedy: z.string(),
  clusters: Count,
  silencedClusters: Count.describe('How many of `clusters` are silenced. If all are, the problem is listed last'),
  nodes: Count,
  firstSeen: Timestamp.describe('When the cause began, on the earliest of the affected clusters'),
  examples: z.array(z.object({ cluster: z.string(), message: z.string() })),
  commonTrait: z
    .object({ kind: z.enum(['kernel', 'label']), value: z.string().describe('A kernel, or key=value') })
    .nullable()
    .describe("The attribute that distinguishes the affected clusters from the module's other clusters"),
});

export const Kernel = z.object({
  hub: z.string(),
  kernel: z.string(),
  clusters: Count,
  examples: z.array(z.string()),
  covered: z.array(
    z.object({
      module: z.string(),
      image: z.string(),
      otherImages: z.array(z.string()).optional().describe('The images of other revisions in use'),
    }),
  ),
  uncovered: z.array(
    z.object({
      module: z.string(),
      clusters: Count,
      message: z.string().describe('The reason that the module does not cover the kernel'),
      unselected: z
        .literal(true)
        .optional()
        .describe('Set if clusters run the kernel, but the module selects none of them'),
    }),
  ),
});

const ChangedFindings = z.array(Finding.omit({ since: true }));
const StateAndReason = z.object({ state: State, reason: Reason });

export const Transition = z.object({
  hub: z.string(),
  module: z.string(),
  cluster: z.string(),
  at: Timestamp,
  from: StateAndReason.nullable().describe('Null for a new target'),
  to: StateAndReason.nullable().describe('Null for a deleted target'),
  message: z.string(),
  addedFindings: ChangedFindings.describe('The findings whose cause the target did not have before'),
  removedFindings: ChangedFindings.describe('The findings whose cause the target no longer has'),
  addedImages: z.array(z.string()).describe('The images that the target did not run before'),
  removedImages: z.array(z.string()).describe('The images that the target no longer runs'),
  revision: z.string().nullable(),
  version: z.string().nullable().describe('The image tags or container.version of `revision`'),
  appliedRevision: z.string().nullable(),
  appliedVersion: createVersionSchema('appliedRevision'),
  afterGap: z.boolean().describe('The transition occurred at an unknown time in the gap that ended at `at`'),
});

const Gap = z.object({ hub: z.string(), from: Timestamp, to: Timestamp.nullable() });

export const StateSeries = Freshness.extend({
  points: z.array(
    z.object({
      at: Timestamp,
      states: StateCounts.nullable().describe('Null during a gap in the observations of any hub'),
    }),
  ),
  gaps: z.array(Gap),
});

/** The data of a server-sent `change` event. A `resync` event has no data, and requires a full refetch. */
export const FleetChangeEvent = z.object({
  hub: z.string(),
  modules: z.array(z.string()),
  targets: z.array(z.object({ module: z.string(), cluster: z.string(), state: State.nullable() })),
  truncated: z.boolean().describe('The lists omit some of the changes'),
});

export type Problem = z.infer<typeof Problem>;
export type Kernel = z.infer<typeof Kernel>;
export type Transition = z.infer<typeof Transition>;
export type StateSeries = z.infer<typeof StateSeries>;
export type FleetChangeEvent = z.infer<typeof FleetChangeEvent>;
