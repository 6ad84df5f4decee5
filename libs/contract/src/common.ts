import { z } from 'zod';
import { HEALTH_REASONS, HEALTH_STATES } from '#fleet/health/health.js';
import { MODULE_COMPONENTS } from '#fleet/model/module.js';

export const Timestamp = z.iso.datetime();
export const Count = z.int().nonnegative();
export const State = z.enum(HEALTH_STATES);
export const Reason = z.enum(HEALTH_REASONS);
export const Component = z.enum(MODULE_COMPONENTS);
export const Labels = z.record(z.string(), z.string());
export const Issue = z.object({ field: z.string(), message: z.string() });

/** The version for `revisionField`. It is absent if that field is null, or if the revision is not recorded. */
export const createVersionSchema = (revisionField: string): z.ZodOptional<z.ZodString> =>
  z.string().optional().describe(`The image tags or container.version of \`${revisionField}\``);

export const StateCounts = z.record(State, Count);
const NodeCounts = z.object({ matching: Count, desired: Count, available: Count });
export const ComponentCounts = z.partialRecord(Component, NodeCounts);

export const Freshness = z.object({
  stale: z
    .boolean()
    .describe('The leader is disconnected from the hub or has stopped, so this response may be out of date'),
});

export type State = z.infer<typeof State>;
export type Reason = z.infer<typeof Reason>;
export type Issue = z.infer<typeof Issue>;
export type StateCounts = z.infer<typeof StateCounts>;
export type ComponentCounts = z.infer<typeof ComponentCounts>;

/** The response of a route for a single item. */
export type WithFreshness<T> = T & z.infer<typeof Freshness>;

export type Page<T> = WithFreshness<{ items: T[]; total: number; nextCursor: string | null }>;

export function createPageSchema<T>(itemSchema: z.ZodType<T>): z.ZodType<Page<T>> {
  const total = Count.describe('The exact number of items that match the filters');
  return Freshness.extend({ items: z.array(itemSchema), total, nextCursor: z.string().nullable() });
}
