import * as fc from 'fast-check';
import { getUpgradeFindings } from '../health/upgrade-findings.js';
import { groupDepartures, updateMembership } from './departures.js';
import { getExpectedDriver, getVersionLabel } from './driver.js';
import { encodeReport } from './encode-report.js';
import { buildModuleReport } from './module-report.js';
import { parseReport } from './parse-report.js';
import { countDeliberateDepartures, MAX_REPORT_BYTES, sumCounts } from './report.js';
import { compareSpecHash, hashModuleSpec } from './spec-hash.js';

const KERNEL = '5.14.0-427.el9.x86_64';
const buildModule = (name = 'gpu', container = {}) => ({
  name,
  namespace: 'drivers',
  spec: {
    selector: { pool: 'gpu' },
    moduleLoader: {
      container: {
        modprobe: { moduleName: 'acme' },
        kernelMappings: [{ literal: KERNEL, containerImage: 'drv:v1' }],
        ...container,
      },
    },
  },
});
const MODULE = buildModule();
const LOADED_DRIVER = getExpectedDriver(MODULE, KERNEL);
const buildNode = (name, fields = {}) => ({
  name,
  kernel: KERNEL,
  labels: { pool: 'gpu' },
  isReady: true,
  loadedDriver: LOADED_DRIVER,
  ...fields,
});
const VALID_TEXT = encodeReport([buildModuleReport(MODULE, [buildNode('a')])], 1);

describe('parseReport', () => {
  test.each([
    ['a number', 7, 'Malformed', 'not a string'],
    ['truncated JSON', VALID_TEXT.slice(0, -1), 'Malformed', 'not valid JSON'],
    ['null', 'null', 'Malformed', 'is invalid'],
    ['deep nesting', '['.repeat(60_000) + ']'.repeat(60_000), 'Malformed', 'The report'],
    ['an unknown state', VALID_TEXT.replace('"Ready"', '"Fine"'), 'Malformed', '.modules.0.groups.0.state'],
    ['contradictory counts', VALID_TEXT.replace('"loaded":1', '"loaded":2'), 'Malformed', 'contradict'],
    ['too many bytes', 'é'.repeat(MAX_REPORT_BYTES / 2 + 1), 'Oversized', 'the limit is 131072'],
    ['a newer version', '{"version":2}', 'UnsupportedVersion', 'has version 2'],
  ])('rejects %s', (_, text, reason, message) => {
    expect(parseReport(text)).toEqual({ error: { reason, message: expect.stringContaining(message) } });
  });

  test('removes control characters', () => {
    const { report } = parseReport(VALID_TEXT.replace('drv:v1', String.raw`drv\u0000\u001b:v1`));
    expect(report.modules[0].groups[0].image).toBe('drv :v1');
  });

  test('returns a report or an error when any field has any value', async () => {
    const keys = [...VALID_TEXT.matchAll(/"(\w+)":/g)].map(([, key]) => key);
    const property = fc.property(fc.constantFrom(...keys), fc.jsonValue(), (key, value) => {
      const json = JSON.parse(VALID_TEXT, (name, originalValue) => (name === key ? value : originalValue));
      expect(Object.keys(parseReport(JSON.stringify(json))).join()).toMatch(/^(report|error)$/);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('encodeReport', () => {
  const encodeFleet = (moduleCount, nodeCount, getFields) => {
    const nodes = Array.from({ length: nodeCount }, (_, index) =>
      buildNode(`worker-${index}.rack.example.com`, getFields(index)),
    );
    const module = buildModuleReport(MODULE, nodes);
    const modules = Array.from({ length: moduleCount }, (_, index) => ({ ...module, name: `m${index}` }));
    return parseReport(encodeReport(modules, 1)).report;
  };

  test("drops healthy nodes' names first", () => {
    const [failingGroup, healthyGroup] = encodeFleet(10, 500, (index) => ({ isReady: index >= 100 })).modules[9].groups;
    expect([failingGroup.count, failingGroup.names.length, healthyGroup.count]).toEqual([100, 100, 400]);
    expect(healthyGroup.names.length).toBeLessThan(400);
  });

  test('keeps exact counts when it merges groups', () => {
    const { modules } = encodeFleet(10, 500, (index) => ({ kernel: `6.1.${index}`, loadedDriver: undefined }));
    expect(modules.map(({ groups }) => sumCounts(groups.filter(({ state }) => state === 'Unmapped')))).toEqual(
      Array(10).fill(500),
    );
  });

  test.each([
    ['AwaitingVersion', 'BudgetExhausted'],
    ['AwaitingVersion', 'CordonNotTolerated'],
    ['Upgrading', 'AgentError'],
  ])('keeps an upgrade blocked when it merges %s groups with the cause %s', (state, reason) => {
    const versionedModule = buildModule('gpu', {
      version: '2',
      kernelMappings: [{ regexp: '.', containerImage: 'drv:v2' }],
    });
    const labels = { pool: 'gpu', [getVersionLabel(versionedModule)]: '1' };
    const nodes = Array.from({ length: 1000 }, (_, index) =>
      buildNode(`worker-${1000 + index}`, {
        kernel: `6.1.${index}`,
        labels,
        loadedDriver: { ...LOADED_DRIVER, version: '1' },
        progress: { state, cause: { reason: index < 998 ? 'WindowClosed' : reason, message: 'The cause' } },
      }),
    );
    const [moduleReport] = parseReport(encodeReport([buildModuleReport(versionedModule, nodes)], 1)).report.modules;
    expect(moduleReport.groups.length).toBeLessThan(nodes.length);
    expect(getUpgradeFindings({ moduleReport, isCurrent: true })).toContainEqual(
      expect.objectContaining({ state: 'Blocked', reason: 'NodeUpgradeBlocked', subject: reason, nodes: 2 }),
    );
  });

  test('counts the Modules that do not fit', () => {
    const { modules, omittedModuleCount } = encodeFleet(700, 1, () => ({}));
    expect(omittedModuleCount).toBeGreaterThan(0);
    expect(modules.length + omittedModuleCount).toBe(700);
  });
});

test('the spec hash is stable, ignores defaulting, and covers parameters', () => {
  const hashModprobeSpec = (modprobe) => hashModuleSpec(buildModule('gpu', { modprobe, registryTLS: {} }).spec);
  const expectedHash = hashModuleSpec(MODULE.spec);
  // If this value changes, change HASH_PREFIX.
  expect(expectedHash).toBe('v1:7b6f2dcccea69ea6234d4f92474b880f');
  expect(compareSpecHash(hashModprobeSpec({ moduleName: 'acme', dirName: '/opt' }), expectedHash)).toBe('Equal');
  expect(compareSpecHash(hashModprobeSpec({ moduleName: 'acme', parameters: ['x=1'] }), expectedHash)).toBe(
    'Different',
  );
  expect(compareSpecHash('v2:abc', expectedHash)).toBe('Incomparable');
});

test.each([
  ['2', '2', 'Ready', undefined],
  ['1', '1', 'AwaitingVersion', undefined],
  ['2', '1', 'Outdated', 'NotConfigured'],
  ['3', '1', 'Outdated', 'VersionLabelMismatch'],
  [undefined, '1', 'Outdated', 'VersionLabelMissing'],
  [undefined, undefined, 'NotLoaded', 'VersionLabelMissing'],
])('with container.version 2, label %s and loaded version %s, a node is %s', (label, version, state, reason) => {
  const module = buildModule('gpu', { version: '2' });
  const labels = { pool: 'gpu', [getVersionLabel(module)]: label };
  const [group] = buildModuleReport(module, [
    buildNode('a', { labels, loadedDriver: version && { ...LOADED_DRIVER, version } }),
  ]).groups;
  expect([group.state, group.cause?.reason]).toEqual([state, reason]);
});

test.each([
  ['node.cloudprovider.kubernetes.io/shutdown', 'NotReady'],
  ['node.kubernetes.io/out-of-service', 'NotReady'],
  ['ToBeDeletedByClusterAutoscaler', 'Excluded'],
  ['karpenter.sh/disrupted', 'Excluded'],
])('an unreachable node with the taint %s is %s', (key, state) => {
  const taints = [key, 'node.kubernetes.io/unreachable'].map((key) => ({ key, effect: 'NoSchedule' }));
  expect(buildModuleReport(MODULE, [buildNode('a', { isReady: false, taints })]).groups).toMatchObject([{ state }]);
});

describe('departures', () => {
  const cordonedFields = { taints: [{ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }] };
  const notReadyFields = { isReady: false };

  test.each([
    ['deleted', [null], 'Deleted', 1],
    ['relabelled', [{ labels: {} }], 'Relabelled', 1],
    ['cordoned, then rebooted', [cordonedFields, { ...cordonedFields, ...notReadyFields }], 'Cordoned', 1],
    ['uncordoned while NotReady', [cordonedFields, notReadyFields], 'NotReady', 0],
    ['NotReady, then deleted', [notReadyFields, null], 'NotReady', 0],
    ['NotReady, then Ready again', [notReadyFields, {}], undefined, 0],
    ['deselected by an edit of the Module', [{ selector: { pool: 'typo' } }], 'Deselected', 0],
  ])('a node that is %s', (_, steps, reason, deliberateCount) => {
    let membership;
    for (const step of [{}, ...steps]) {
      const spec = { selector: step?.selector ?? MODULE.spec.selector };
      membership = updateMembership(membership, spec, step ? [buildNode('a', step)] : [], 1000);
    }
    const departures = groupDepartures(membership);
    expect(departures[0]?.reason).toBe(reason);
    expect(countDeliberateDepartures({ departures }, 1000)).toBe(deliberateCount);
    expect(countDeliberateDepartures({ departures }, 1001)).toBe(0);
  });

  test('after 24 hours, only the 5 newest deliberate departures remain, and they evict no loss', () => {
    const nodes = Array.from({ length: 61 }, (_, index) => buildNode(`worker-${index}`));
    let membership = updateMembership(undefined, MODULE.spec, nodes, 0);
    nodes[0].isReady = false;
    for (let time = 0; time <= 60; time++)
      membership = updateMembership(membership, MODULE.spec, nodes.slice(0, 61 - time), time);
    const listTimes = (now) =>
      groupDepartures(updateMembership(membership, MODULE.spec, [nodes[0]], now)).map(({ leftAt }) => leftAt);
    expect(listTimes(24 * 3600_000)).toHaveLength(61);
    expect(listTimes(25 * 3600_000)).toEqual([60, 59, 58, 57, 56, 0]);
  });
});
