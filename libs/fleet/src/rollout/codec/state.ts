import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { z } from 'zod';
import type { RolloutState } from '../state.js';
import { checkFormatVersion, parseDocument, parseJson } from './format.js';

const LATEST_FORMAT_VERSION = 2;

/** The largest epoch time, in milliseconds, that a Date can represent. */
const MAX_TIME = 8.64e15;

const MAX_INFLATED_BYTES = 16 * 2 ** 20;

const TimeSchema = z.number().min(0).max(MAX_TIME);
const NamesSchema = z.array(z.string());
const FailuresSchema = z.array(z.object({ cluster: z.string(), message: z.string() }));

/** A JSON array of names, deflated and in base64. It can name every cluster of a fleet. */
const CompressedNamesSchema = z.base64().transform((text, context) => {
  try {
    const json = inflateRawSync(Buffer.from(text, 'base64'), { maxOutputLength: MAX_INFLATED_BYTES }).toString();
    return NamesSchema.parse(JSON.parse(json));
  } catch {
    context.addIssue('expected a deflated JSON array of names');
    return z.NEVER;
  }
});

const compressNames = (names: ReadonlySet<string>): string =>
  deflateRawSync(JSON.stringify([...names])).toString('base64');

/**
 * Format versions 1 and 2. Version 2 adds only optional values, actions and the phase RollingBack. The keys and enumerated values
 * are stored on users' hubs, and must never change.
 */
const StoredState = z.object({
  good: NamesSchema,
  failed: NamesSchema,
  completed: z.string().optional(),
  takenOver: z.string().optional(),
  selection: z.object({ spec: z.string(), placement: z.string().optional() }).optional(),
  actions: z.array(
    z.object({
      action: z.enum(['pause', 'resume', 'approve', 'retry', 'undo', 'skip', 'promote', 'accept']),
      revision: z.string(),
      wave: z.string().optional(),
      removals: z.string().optional(),
      cluster: z.string().optional(),
      toRevision: z.string().optional(),
      approvedRemovals: z.object({ clusters: z.int().nonnegative(), examples: NamesSchema }).optional(),
      by: z.string(),
      at: z.string(),
    }),
  ),
  removals: z.object({
    admitted: z.array(z.tuple([z.string(), TimeSchema, z.string().optional()])),
    held: z.array(z.tuple([z.string(), z.enum(['deselected', 'revision'])])),
  }),
  rollout: z.object({
    revision: z.string(),
    moduleId: z.string(),
    startedAt: TimeSchema,
    firstStartedAt: TimeSchema.optional(),
    startedAtBeforeRetry: TimeSchema.optional(),
    opened: NamesSchema,
    awaiting: z.object({ wave: z.string(), why: z.string() }).optional(),
    paused: z.boolean().optional(),
    failedClusters: NamesSchema,
    failures: FailuresSchema,
    failing: FailuresSchema.optional(),
    previous: z.string().optional(),
    undoTo: z.string().optional(),
    governed: z.boolean().optional(),
    withheldByPins: z.boolean().optional(),
    extendedDeadline: z.boolean().optional(),
    added: CompressedNamesSchema.optional(),
    deselected: CompressedNamesSchema.optional(),
    skipped: NamesSchema.optional(),
    promotions: z.array(z.tuple([z.string(), TimeSchema])).optional(),
    dropsApproved: z.boolean().optional(),
    predatesDefaultLimit: z.boolean().optional(),
    end: z
      .object({ phase: z.enum(['Complete', 'Halted', 'RollingBack', 'RolledBack']), message: z.string() })
      .optional(),
  }),
});

/** The `data` of the ConfigMap `modfleet-rollout-MODULE`. */
export interface RolloutStateData {
  /** The state as a JSON document. */
  ledger?: string;
}

export function encodeRolloutState(state: RolloutState): RolloutStateData {
  return { ledger: JSON.stringify({ formatVersion: LATEST_FORMAT_VERSION, ...toStoredState(state) }) };
}

/** Throws a DecodeError if `data` is malformed or has a newer format version. */
export function decodeRolloutState(configMapData: RolloutStateData | undefined): RolloutState {
  const document = parseJson('data.ledger', configMapData?.ledger);
  const formatVersion = checkFormatVersion(document, LATEST_FORMAT_VERSION);
  const storedState = parseDocument(StoredState, document);
  const { opened, awaiting, paused, end } = storedState.rollout;
  // In version 1, only a policy could open, hold or pause a wave.
  if (formatVersion === 1 && (opened.length > 0 || awaiting || paused)) storedState.rollout.governed = true;
  if (formatVersion === 1 && !end) storedState.rollout.predatesDefaultLimit = true;
  return fromStoredState(storedState);
}

function toStoredState({ rollout, removals, ...state }: RolloutState): z.input<typeof StoredState> {
  const { pendingApproval, result } = rollout;
  return {
    good: [...state.stableRevisions],
    failed: [...state.failedRevisions],
    completed: state.lastCompletedRevision,
    takenOver: state.takeoverModuleId,
    selection: state.selection && { spec: state.selection.specHash, placement: state.selection.placementHash },
    actions: state.actionLog.map(
      ({ action, revision, wave, removals, cluster, toRevision, approvedRemovals, by, at }) => ({
        action,
        revision,
        wave,
        removals,
        cluster,
        toRevision,
        approvedRemovals,
        by,
        at,
      }),
    ),
    removals: {
      admitted: [...removals.admissions].map(([cluster, { admittedAt, revision }]) =>
        revision ? [cluster, admittedAt, revision] : [cluster, admittedAt],
      ),
      held: [...removals.heldClusters],
    },
    rollout: {
      revision: rollout.revision,
      moduleId: rollout.moduleId,
      startedAt: rollout.startedAt,
      firstStartedAt: rollout.firstStartedAt,
      startedAtBeforeRetry: rollout.startedAtBeforeRetry,
      opened: [...rollout.openedWaves],
      awaiting: pendingApproval && { wave: pendingApproval.wave, why: pendingApproval.reason },
      paused: rollout.isPaused,
      failedClusters: [...rollout.failedClusters],
      failures: rollout.failures.map(({ cluster, message }) => ({ cluster, message })),
      failing: rollout.failingClusters?.map(({ cluster, message }) => ({ cluster, message })),
      previous: rollout.previousRevision,
      undoTo: rollout.undoRevision,
      governed: rollout.isGoverned,
      withheldByPins: rollout.isWithheldByPins,
      extendedDeadline: rollout.hasExtendedDeadline,
      added: rollout.addedClusters && compressNames(rollout.addedClusters),
      deselected: rollout.deselectedClusters && compressNames(rollout.deselectedClusters),
      skipped: rollout.skippedClusters && [...rollout.skippedClusters],
      promotions: rollout.promotions && [...rollout.promotions],
      dropsApproved: rollout.areRemovalsApproved,
      predatesDefaultLimit: rollout.predatesDefaultLimit,
      end: result && { phase: result.phase, message: result.message },
    },
  };
}

function fromStoredState({ rollout, removals, ...storedState }: z.output<typeof StoredState>): RolloutState {
  return {
    stableRevisions: storedState.good,
    failedRevisions: storedState.failed,
    lastCompletedRevision: storedState.completed,
    takeoverModuleId: storedState.takenOver,
    selection: storedState.selection && {
      specHash: storedState.selection.spec,
      placementHash: storedState.selection.placement,
    },
    actionLog: storedState.actions,
    removals: {
      admissions: new Map(
        removals.admitted.map(([cluster, admittedAt, revision]) => [cluster, { admittedAt, revision }]),
      ),
      heldClusters: new Map(removals.held),
    },
    rollout: {
      revision: rollout.revision,
      moduleId: rollout.moduleId,
      startedAt: rollout.startedAt,
      firstStartedAt: rollout.firstStartedAt,
      startedAtBeforeRetry: rollout.startedAtBeforeRetry,
      openedWaves: rollout.opened,
      pendingApproval: rollout.awaiting && { wave: rollout.awaiting.wave, reason: rollout.awaiting.why },
      isPaused: rollout.paused,
      failedClusters: rollout.failedClusters,
      failures: rollout.failures,
      failingClusters: rollout.failing,
      previousRevision: rollout.previous,
      undoRevision: rollout.undoTo,
      isGoverned: rollout.governed,
      isWithheldByPins: rollout.withheldByPins,
      hasExtendedDeadline: rollout.extendedDeadline,
      addedClusters: rollout.added && new Set(rollout.added),
      deselectedClusters: rollout.deselected && new Set(rollout.deselected),
      skippedClusters: rollout.skipped && new Set(rollout.skipped),
      promotions: rollout.promotions && new Map(rollout.promotions),
      areRemovalsApproved: rollout.dropsApproved,
      predatesDefaultLimit: rollout.predatesDefaultLimit,
      result: rollout.end,
    },
  };
}
