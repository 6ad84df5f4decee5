import { z } from 'zod';

/** The body of every error: an RFC 9457 problem document. */
export const ErrorDocument = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string().describe('One sentence for the user'),
});

export type ErrorDocument = z.infer<typeof ErrorDocument>;
