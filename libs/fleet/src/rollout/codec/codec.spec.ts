import * as fc from 'fast-check';
import { buildModule } from '#simulator/objects.js';
import { rolloutStateArbitrary } from '#test/rollout/arbitraries.js';
import { readV1Objects } from '#test/v1-fixtures.js';
import { Revision } from '../../plan/revision.js';
import { describeRollout, NO_PROGRESS } from '../describe.js';
import { BASELINE_ANNOTATION, decodeBaseline, encodeBaseline } from './baseline.js';
import { DecodeError } from './format.js';
import { decodeRolloutReport } from './report.js';
import { decodeRevision, encodeRevision } from './revision.js';
import { decodeRolloutState, encodeRolloutState } from './state.js';

describe('the rollout state codec', () => {
  const ACTION = { action: 'approve', revision: 'v3', wave: 'early', by: 'operator', at: '2026-01-01T00:00:00.000Z' };
  const FAILURES = [{ cluster: 'c1', message: 'not loaded' }];
  /** Sets every field of format version 1. */
  const DOCUMENT_V1 = {
    good: ['v2', 'v1'],
    failed: ['v3'],
    completed: 'v2',
    takenOver: 'm1',
    actions: [ACTION],
    removals: { admitted: [['c2', 2000]], held: [['c3', 'deselected']] },
    rollout: {
      revision: 'v3',
      moduleId: 'm3',
      startedAt: 1000,
      opened: ['canary'],
      awaiting: { wave: 'rest', why: 'manual' },
      paused: true,
      failedClusters: ['c1'],
      failures: FAILURES,
      dropsApproved: true,
      end: { phase: 'Halted', message: 'Halted: c1 failed' },
    },
  };
  const toConfigMapData = (document: unknown) => ({ ledger: JSON.stringify(document) });
  const buildRolloutData = (changes: object) =>
    toConfigMapData({ ...DOCUMENT_V1, rollout: { ...DOCUMENT_V1.rollout, ...changes } });

  test('decodes every field of version 1, and encodes them in version 2', () => {
    const state = decodeRolloutState(toConfigMapData(DOCUMENT_V1));
    expect(state).toEqual({
      stableRevisions: ['v2', 'v1'],
      failedRevisions: ['v3'],
      lastCompletedRevision: 'v2',
      takeoverModuleId: 'm1',
      actionLog: [ACTION],
      removals: { admissions: new Map([['c2', { admittedAt: 2000 }]]), heldClusters: new Map([['c3', 'deselected']]) },
      rollout: {
        revision: 'v3',
        moduleId: 'm3',
        startedAt: 1000,
        openedWaves: ['canary'],
        pendingApproval: { wave: 'rest', reason: 'manual' },
        isPaused: true,
        failedClusters: ['c1'],
        failures: FAILURES,
        areRemovalsApproved: true,
        isGoverned: true,
        result: { phase: 'Halted', message: 'Halted: c1 failed' },
      },
    });
    expect(JSON.parse(encodeRolloutState(state).ledger!)).toEqual({
      ...DOCUMENT_V1,
      formatVersion: 2,
      rollout: { ...DOCUMENT_V1.rollout, governed: true },
    });
  });

  test('round-trips any state, with the same removalsId and action log keys', async () => {
    await fc.assert(
      fc.property(rolloutStateArbitrary, (state) => {
        const decodedState = decodeRolloutState(encodeRolloutState(state));
        expect(decodedState).toEqual(state);
        expect(describeRollout(decodedState, NO_PROGRESS, [])).toEqual(describeRollout(state, NO_PROGRESS, []));
        // Duplicate requests are detected by strict equality, for which an undefined key differs from an absent one.
        const listKeys = (request: object) => Object.keys(request).sort();
        expect(decodedState.actionLog.map(listKeys)).toEqual(state.actionLog.map(listKeys));
      }),
      { seed: 1 },
    );
  });

  test.each([
    ['no data', undefined, 'data.ledger is missing'],
    ['truncated JSON', { ledger: '{"good":' }, 'data.ledger is not valid JSON'],
    ['a null document', toConfigMapData(null), 'expected object'],
    ['a missing list', toConfigMapData({ ...DOCUMENT_V1, good: undefined }), 'good: '],
    ['an unknown phase', buildRolloutData({ end: { phase: 'Done', message: '' } }), 'rollout.end.phase: '],
    ['corrupt added clusters', buildRolloutData({ added: 'AAAA' }), 'rollout.added: '],
    ['a time out of range', buildRolloutData({ startedAt: 1e300 }), 'rollout.startedAt: '],
    ['a non-numeric version', toConfigMapData({ ...DOCUMENT_V1, formatVersion: 'two' }), 'formatVersion: '],
  ])('rejects %s as malformed', (_name, storedData, message) => {
    expect(() => decodeRolloutState(storedData)).toThrow(
      expect.objectContaining({ kind: 'malformed', message: expect.stringContaining(message) }),
    );
  });

  test('stores 10,000 added clusters in a quarter of a ConfigMap', () => {
    const state = decodeRolloutState(toConfigMapData(DOCUMENT_V1));
    const addedClusters = new Set(
      Array.from({ length: 10_000 }, () => `production-edge-site-${crypto.randomUUID().slice(0, 18)}`),
    );
    expect(encodeRolloutState({ ...state, rollout: { ...state.rollout, addedClusters } }).ledger.length).toBeLessThan(
      2 ** 18,
    );
  });

  test('rejects a newer format version, even if its fields are valid in version 1', () => {
    expect(() => decodeRolloutState(toConfigMapData({ ...DOCUMENT_V1, formatVersion: 3 }))).toThrow(
      expect.objectContaining({ kind: 'unsupportedVersion', message: expect.stringContaining('formatVersion is 3') }),
    );
  });

  test('either throws a DecodeError or returns a describable state when any field is corrupted', async () => {
    const corruptField = (object: object) =>
      fc
        .tuple(fc.constantFrom(...Object.keys(object)), fc.jsonValue({ maxDepth: 2 }))
        .map(([key, value]) => ({ [key]: value }));
    const corruptData = fc.oneof(
      corruptField(DOCUMENT_V1).map((changes) => toConfigMapData({ ...DOCUMENT_V1, ...changes })),
      corruptField(DOCUMENT_V1.rollout).map(buildRolloutData),
    );
    await fc.assert(
      fc.property(corruptData, (storedData) => {
        try {
          describeRollout(decodeRolloutState(storedData), NO_PROGRESS, []);
        } catch (error) {
          expect(error).toBeInstanceOf(DecodeError);
        }
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

describe('the baseline codec', () => {
  test.each([
    ['sound/3', 'healthy', 3],
    ['new/0', 'new', 0],
    ['broken/2', 'unhealthy', 2],
    ['absent/1', 'inactive', 1],
    ['unchanged/12', 'unchanged', 12],
  ] as const)('round-trips %s as %s', (annotation, health, matchingNodeCount) => {
    expect(decodeBaseline(annotation)).toEqual({ health, matchingNodeCount });
    expect(encodeBaseline({ health, matchingNodeCount })).toBe(annotation);
  });

  test.each([undefined, '', 'healthy', 'constructor/x'])('decodes the unknown value %j as inactive', (annotation) => {
    expect(decodeBaseline(annotation)).toEqual({ health: 'inactive', matchingNodeCount: 0 });
  });
});

describe('the revision codec', () => {
  const { spokeNamespace, moduleSpec } = buildModule('gpu').spec;
  const companion = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data: { key: 'value' } };
  const REVISION_DATA_V1 = { name: 'gpu', spokeNamespace, moduleSpec, companions: [companion] };

  test('round-trips version 1 with the same hash, including unknown moduleSpec fields', async () => {
    await fc.assert(
      fc.property(
        fc.dictionary(fc.stringMatching(/^x[a-z]{1,5}$/), fc.oneof(fc.string(), fc.nat())),
        (unknownFields) => {
          const storedData = { ...REVISION_DATA_V1, moduleSpec: { ...moduleSpec, ...unknownFields } };
          const revision = decodeRevision(JSON.parse(JSON.stringify(storedData)));
          expect(revision.id).toBe(new Revision(storedData).id);
          expect(encodeRevision(revision)).toEqual(storedData);
        },
      ),
      { seed: 1, numRuns: 30 },
    );
  });

  test.each([
    [{ formatVersion: 2 }, 'unsupportedVersion', 'formatVersion is 2'],
    [{ moduleSpec: 'text' }, 'malformed', 'moduleSpec: expected an object'],
    [{ companions: [null] }, 'malformed', 'companions[0]: expected an object'],
  ])('rejects %j as %s', (changes, kind, message) => {
    expect(() => decodeRevision({ ...REVISION_DATA_V1, ...changes })).toThrow(
      expect.objectContaining({ kind, message: expect.stringContaining(message) }),
    );
  });
});

test('a stored report with no availableActions or rollbackRevision decodes to one that allows no action', () => {
  const report = { phase: 'Halted', revision: 'v2', lastGood: 'v1' };
  expect(decodeRolloutReport(report)).toEqual({
    ...report,
    pinnedClusters: 0,
    skippedClusters: [],
    analysis: null,
    availableActions: [],
    rollbackRevision: null,
    pendingRollbacks: [],
    rollback: null,
    excusedClusters: [],
    approval: null,
    heldRemovalClusters: [],
    warnings: [],
  });
  const currentReport = { ...report, availableActions: ['retry', 'undo'], rollbackRevision: 'v1' };
  expect(decodeRolloutReport(currentReport)).toMatchObject(currentReport);
});

describe('the version 1 fixtures', () => {
  const objectsByKind = Map.groupBy(readV1Objects(), ({ kind }) => kind);

  test.each(objectsByKind.get('ConfigMap')!)('ConfigMap $metadata.name keeps every field in version 2', ({ data }) => {
    expect(JSON.parse(encodeRolloutState(decodeRolloutState(data)).ledger!)).toMatchObject(JSON.parse(data.ledger));
  });

  test.each(objectsByKind.get('ControllerRevision')!)(
    'ControllerRevision $metadata.name round-trips',
    ({ metadata, data }) => {
      const revision = decodeRevision(data);
      expect(`modfleet-${revision.name}-${revision.id}`).toBe(metadata.name);
      expect(encodeRevision(revision)).toEqual(data);
    },
  );

  test('every baseline annotation round-trips', () => {
    const annotations = objectsByKind
      .get('ManifestWork')!
      .flatMap(({ metadata }) => metadata.annotations?.[BASELINE_ANNOTATION] ?? []);
    expect(annotations).not.toEqual([]);
    expect(annotations.map((annotation) => encodeBaseline(decodeBaseline(annotation)))).toEqual(annotations);
  });
});
