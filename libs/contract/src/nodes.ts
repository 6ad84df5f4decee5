import { z } from 'zod';
import { NODE_STATES } from '#fleet/nodes/report.js';
import { Count, Freshness } from './common.js';

const NodeStatus = z.object({
  state: z.enum(NODE_STATES),
  kernel: z.string().nullable().describe('Null only if the report was truncated'),
  image: z.string().nullable().describe("The driver image that is loaded under the node's current boot ID"),
  version: z.string().nullable().describe('The container.version of the loaded driver'),
  pluginImage: z.string().nullable().describe("The image of the node's device plugin or DRA pod"),
  cause: z.object({ reason: z.string(), message: z.string() }).nullable(),
});

export const TargetNodes = Freshness.extend({
  hub: z.string(),
  module: z.string(),
  cluster: z.string(),
  reported: z.boolean().describe("False if the target's state is derived from counts, in which case no node is listed"),
  lastKnown: z.boolean().describe('The cluster is unreachable, so the nodes are those of its last report'),
  total: Count.describe('The number of nodes in `items` and `omitted`'),
  items: z.array(z.object({ name: z.string(), ...NodeStatus.shape })).describe('Unhealthy nodes first, then by name'),
  omitted: z
    .array(z.object({ count: Count, ...NodeStatus.shape }))
    .describe('The nodes whose names did not fit in the report, with their exact counts'),
});

export type NodeStatus = z.infer<typeof NodeStatus>;
export type TargetNodes = z.infer<typeof TargetNodes>;
