import { formatAuthor, formatChangeCause, formatRevision } from '#contract/inventory-text.js';
import type { Revision, RevisionDiff } from '#contract/inventory.js';
import { formatAction } from '#contract/rollout-text.js';
import type { Rollout } from '#contract/rollout.js';
import { formatFields, formatSection, formatTable } from '../terminal.js';
import { formatTimestamp, formatTimeWithAge } from '../time.js';
import { formatDiff } from './plan.js';
import { NONE_PLACEHOLDER } from './states.js';

/** `revisions` has only the revisions that the hub still stores. `edits` has every recorded edit. */
export type RolloutHistory = Pick<Rollout, 'revisions' | 'actions'> & { edits: Revision[] };

export function formatRolloutHistory({ edits, revisions, actions }: RolloutHistory, isWide: boolean): string[] {
  if (edits.length === 0) return ['No revisions found.'];
  const editRows = edits.map((edit, index) => {
    const isLastEdit = edits.findIndex(({ revision }) => revision === edit.revision) === index;
    const status = isLastEdit ? revisions.find(({ revision }) => revision === edit.revision) : undefined;
    return [
      ...[edit.revision, edit.version || NONE_PLACEHOLDER, status?.outcome ?? '-', status?.clusters ?? '-'],
      ...[formatTimestamp(edit.createdAt), formatAuthor(edit), formatChangeCause(edit) ?? NONE_PLACEHOLDER],
      ...(isWide ? [edit.images.map(({ image }) => image).join(',')] : []),
    ];
  });
  const actionRows = actions.map((actionRecord) => [
    formatAction(actionRecord),
    formatRevision(actionRecord.revision, actionRecord.version),
    actionRecord.by,
    formatTimeWithAge(actionRecord.at),
  ]);
  const columns = ['REVISION', 'VERSION', 'OUTCOME', 'CLUSTERS', 'CREATED', 'AUTHOR', 'CHANGE-CAUSE'];
  return [
    ...formatTable(isWide ? [...columns, 'IMAGES'] : columns, editRows),
    ...formatSection('Actions', formatTable(['ACTION', 'REVISION', 'BY', 'AT'], actionRows)),
  ];
}

export function formatRevisionDiff({ from, to, diff }: RevisionDiff): string[] {
  const formatEdit = (edit: Revision): string =>
    `${formatRevision(edit.revision, edit.version)}, by ${formatAuthor(edit)} at ${formatTimestamp(edit.createdAt)}`;
  return [
    ...formatFields({ From: formatEdit(from), To: formatEdit(to), 'Change cause': formatChangeCause(to) }),
    '',
    ...(diff ? formatDiff(diff) : ['The revisions have the same content.']),
  ];
}
