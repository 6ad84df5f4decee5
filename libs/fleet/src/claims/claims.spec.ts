import * as fc from 'fast-check';
import type { ModuleSpec } from '../model/module.js';
import { ACCESS_MODES, type AccessMode } from '../model/policy.js';
import { getHostVolumeClaims, findConflict, getAccessModeError, type ModuleClaim } from './claims.js';

const [READER_MODE, WRITER_MODE, SINGLE_WRITER_MODE, MULTI_WRITER_MODE] = ACCESS_MODES;

const createClaim = (mode: AccessMode, readOnly: boolean, overrides: Partial<ModuleClaim> = {}): ModuleClaim => ({
  volume: 'vfio',
  path: '/dev/vfio',
  nodeSelector: {},
  mode,
  readOnly,
  ...overrides,
});
const getConflict = (requestedClaim: ModuleClaim, heldClaim: ModuleClaim) =>
  findConflict([requestedClaim], { module: 'nic', claims: [heldClaim] });

describe('getHostVolumeClaims', () => {
  const createSpec = (path: string, readOnly: (boolean | undefined)[], key = 'devicePlugin'): ModuleSpec => {
    const [container, initContainer] = readOnly.map((isReadOnly) => ({
      image: 'plugin:1',
      volumeMounts: [
        { name: 'vfio', mountPath: '/a', readOnly: isReadOnly },
        { name: 'licence', mountPath: '/b' },
      ],
    }));
    const volumes = [
      { name: 'vfio', hostPath: { path } },
      { name: 'licence', secret: { secretName: 'licence' } },
    ];
    return { selector: { gpu: 'true' }, [key]: { container, initContainer, volumes } };
  };

  it.each(['devicePlugin', 'dra'])('assigns the declared mode to each hostPath volume of a %s', (key) => {
    expect(
      getHostVolumeClaims(createSpec('/dev/vfio', [false], key), [{ volume: 'vfio', accessMode: SINGLE_WRITER_MODE }]),
    ).toEqual([createClaim(SINGLE_WRITER_MODE, false, { nodeSelector: { gpu: 'true' } })]);
  });

  it('defaults to multi-writer if no mode is declared', () => {
    expect(getHostVolumeClaims(createSpec('/dev/vfio', [false]), undefined)).toMatchObject([
      { mode: MULTI_WRITER_MODE },
    ]);
  });

  it('returns no claims for a module without a plugin', () => {
    expect(getHostVolumeClaims({ selector: {} }, [{ volume: 'vfio', accessMode: SINGLE_WRITER_MODE }])).toEqual([]);
  });

  it.each([
    [[true], true],
    [[true, true], true],
    [[true, undefined], false],
    [[false, true], false],
  ])('derives readOnly from the mount flags %j as %s', (readOnlyFlags, readOnly) => {
    expect(getHostVolumeClaims(createSpec('/dev/vfio', readOnlyFlags), [])).toMatchObject([{ readOnly }]);
  });

  it.each([
    ['/dev//vfio/', '/dev/vfio'],
    ['/opt/../dev/./vfio', '/dev/vfio'],
    ['/var/run/', '/run'],
    ['/var/lib/../run/cdi', '/run/cdi'],
    ['/var/running', '/var/running'],
    ['//', '/'],
  ])('normalizes %s to %s', (inputPath, path) => {
    expect(getHostVolumeClaims(createSpec(inputPath, [false]), [])).toMatchObject([{ path }]);
  });
});

describe('findConflict', () => {
  it.each([
    [READER_MODE, true, true, true],
    [READER_MODE, false, false, false],
    [WRITER_MODE, true, false, false],
    [WRITER_MODE, false, true, true],
    [SINGLE_WRITER_MODE, true, true, false],
    [SINGLE_WRITER_MODE, false, true, false],
    [MULTI_WRITER_MODE, true, true, true],
    [MULTI_WRITER_MODE, false, true, true],
  ])(
    'mode %s, readOnly %s: granted with an existing reader: %s, with an existing writer: %s',
    (mode, readOnly, isGrantedWithReader, isGrantedWithWriter) => {
      const requestedClaim = createClaim(mode, readOnly);
      const isGranted = (heldClaim: ModuleClaim) =>
        !getAccessModeError(requestedClaim) && !getConflict(requestedClaim, heldClaim);
      expect([isGranted(createClaim(READER_MODE, true)), isGranted(createClaim(MULTI_WRITER_MODE, false))]).toEqual([
        isGrantedWithReader,
        isGrantedWithWriter,
      ]);
    },
  );

  it('reports the holder and both claims in a conflict with a single writer', () => {
    expect(
      getConflict(
        createClaim(MULTI_WRITER_MODE, false, { volume: 'devices', path: '/dev' }),
        createClaim(SINGLE_WRITER_MODE, false),
      ),
    ).toEqual({
      state: 'Blocked',
      reason: 'HostVolumeConflict',
      subject: 'nic',
      message:
        'Module nic holds /dev/vfio (single-node-single-writer, read-write), ' +
        'so volume devices cannot claim /dev (single-node-multi-writer, read-write)',
    });
  });

  it.each([
    ['/dev/vfio/7', true],
    ['/dev', true],
    ['/', true],
    ['/dev/vfio2', false],
    ['/sys', false],
  ])('path %s overlaps /dev/vfio: %s', (path, hasOverlap) => {
    expect(
      getConflict(createClaim(SINGLE_WRITER_MODE, false, { path }), createClaim(SINGLE_WRITER_MODE, false)) !==
        undefined,
    ).toBe(hasOverlap);
  });

  it.each([
    [{}, true],
    [{ gpu: 'a', zone: '1' }, true],
    [{ constructor: 'x' }, true],
    [{ gpu: 'b' }, false],
  ])('node selector %j overlaps gpu=a: %s', (nodeSelector, hasOverlap) => {
    const heldClaim = createClaim(SINGLE_WRITER_MODE, false, { nodeSelector: { gpu: 'a' } });
    expect(getConflict(createClaim(SINGLE_WRITER_MODE, false, { nodeSelector }), heldClaim) !== undefined).toBe(
      hasOverlap,
    );
  });

  it('is symmetric', async () => {
    const claimsArbitrary = fc.array(
      fc.record({
        volume: fc.constant('v'),
        path: fc.constantFrom('/dev', '/dev/a', '/dev/a/b', '/dev/ab', '/run'),
        readOnly: fc.boolean(),
        mode: fc.constantFrom(...ACCESS_MODES),
        nodeSelector: fc.dictionary(fc.constantFrom('a', 'b'), fc.constantFrom('1', '2')),
      }),
      { maxLength: 3 },
    );
    const hasConflict = (requestedClaims: ModuleClaim[], heldClaims: ModuleClaim[]) =>
      findConflict(requestedClaims, { module: 'm', claims: heldClaims }) !== undefined;
    await fc.assert(
      fc.property(
        claimsArbitrary,
        claimsArbitrary,
        (requestedClaims, heldClaims) =>
          hasConflict(requestedClaims, heldClaims) === hasConflict(heldClaims, requestedClaims),
      ),
      { seed: 1, numRuns: 1000 },
    );
  });
});
