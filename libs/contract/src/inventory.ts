import { z } from 'zod';
import { AUTHOR_SOURCES } from '#fleet/inventory/revision-edit.js';
import { Component, Count, Freshness, Timestamp } from './common.js';
import { Target, TargetImage } from './fleet.js';

export const Image = z.object({
  hub: z.string(),
  image: z.string(),
  module: z.string(),
  component: Component,
  revision: z.string().nullable().describe('The revision that these clusters have applied'),
  version: z.string().nullable().describe('The image tags or container.version of `revision`'),
  clusters: Count,
  unreachableClusters: Count.describe('Those of `clusters` that are counted by their last known state'),
  unconfirmedClusters: Count.describe(
    'Those of `clusters` that may not run it, because no current and complete report shows that',
  ),
  nodes: Count.describe("The nodes that run the image, according to the clusters' agents"),
  unreportedClusters: Count.describe(
    'Those of `clusters` that have no agent report of it, whose nodes are not in `nodes`',
  ),
});

export const ImageNodes = Target.pick({
  hub: true,
  module: true,
  cluster: true,
  state: true,
  appliedRevision: true,
  appliedVersion: true,
}).extend({
  images: z.array(
    TargetImage.extend({ nodeNames: z.array(z.string()).describe('Fewer than `nodes` if the report was truncated') }),
  ),
});

export const Revision = z.object({
  hub: z.string(),
  module: z.string(),
  revision: z.string(),
  version: z.string().describe('The image tags or container.version'),
  images: z
    .array(TargetImage.pick({ component: true, image: true }))
    .describe('As in the spec, with kernel variables unexpanded'),
  createdAt: Timestamp.describe("When this became the module's latest revision. A revert adds another item"),
  author: z.string().nullable(),
  authorSource: z
    .enum(AUTHOR_SOURCES)
    .nullable()
    .describe('Admission: `author` is the authenticated user. FieldManager: it is the name that the client reported'),
  changeCause: z.string().nullable().describe('The annotation kubernetes.io/change-cause at the time of the edit'),
  changeCauseUnchanged: z.boolean().describe('The previous edit had the same changeCause'),
});

export const RevisionDiff = Freshness.extend({
  from: Revision,
  to: Revision,
  diff: z.string().describe('A unified diff of the specs and companions. Empty if they are equal'),
});

export type Image = z.infer<typeof Image>;
export type ImageNodes = z.infer<typeof ImageNodes>;
export type Revision = z.infer<typeof Revision>;
export type RevisionDiff = z.infer<typeof RevisionDiff>;
