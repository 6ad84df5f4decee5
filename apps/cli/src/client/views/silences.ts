import type { Silence } from '#contract/silences.js';
import type { TableLayout } from '../list-printer.js';
import { formatTimestamp } from '../time.js';
import { NONE_PLACEHOLDER } from './states.js';

export const SILENCE_LAYOUT: TableLayout<Silence> = {
  getKey: ({ id }) => String(id),
  columns: [
    { name: 'ID', formatCell: ({ id }) => id },
    { name: 'MODULE', formatCell: ({ module }) => module ?? '<all>' },
    { name: 'CLUSTER', formatCell: ({ cluster }) => cluster ?? '<all>' },
    { name: 'STATUS', formatCell: ({ status }) => status },
    { name: 'CREATED', formatCell: ({ createdAt }) => formatTimestamp(createdAt), isWideOnly: true },
    { name: 'UNTIL', formatCell: ({ removedAt, expiresAt }) => formatTimestamp(removedAt ?? expiresAt) },
    { name: 'AUTHOR', formatCell: ({ author }) => author },
    { name: 'REMOVED-BY', formatCell: ({ removedBy }) => removedBy ?? NONE_PLACEHOLDER, isWideOnly: true },
    { name: 'COMMENT', formatCell: ({ comment }) => comment },
  ],
};

export function formatSilenceStatus({ author, expiresAt, removedBy }: Silence): string {
  return removedBy === null ? `added by ${author}, until ${formatTimestamp(expiresAt)}` : `removed by ${removedBy}`;
}
