import * as fc from 'fast-check';
import { createClusterView, createDriverModule, EL9, EL9_NEXT, UBUNTU } from '#test/fleet.js';
import { toKernelSet } from '../model/cluster.js';
import { extendWork, planRevision } from './plan.js';
import { findUnloadCause } from './unload.js';
import { Revision } from './revision.js';
import { toWorkView } from './work-view.js';
import { buildWork, isWorkUpToDate } from './desired-work.js';

const createRevision = (tag, container = {}) =>
  Revision.fromModule(
    createDriverModule({
      kernelMappings: [{ regexp: '^5', containerImage: `acme:${tag}-$KERNEL_FULL_VERSION` }],
      ...container,
    }),
  );
const [revisionV1, revisionV2] = [createRevision('v1'), createRevision('v2')];
const createDesiredWork = (revision, kernels = [EL9]) => ({
  rendering: revision.renderForKernels(kernels),
  cluster: 'spoke-1',
  moduleUid: 'uid-1',
});
const createWorkView = (revision, kernels?) => toWorkView(buildWork(createDesiredWork(revision, kernels), 1000), 1000);

function createContext({ kernels = [EL9], work = undefined, imageStatuses = {}, extraKernels = [], ...cluster } = {}) {
  const checkImage = (_, { kernel, image }) => ({ status: imageStatuses[kernel] ?? 'exists', message: `no ${image}` });
  return { cluster: createClusterView({ kernels, ...cluster }), work, extraKernels, checkImage };
}
const getMappedKernels = (rendering) => rendering && [...rendering.content.images.keys()];

describe('a target is blocked', () => {
  const draRevision = Revision.fromModule(
    createDriverModule({}, { dra: { driverName: 'a.example.com', container: { image: 'dra:1' } } }),
  );

  test.each([
    ['KernelsUnknown', revisionV1, createContext({ kernels: [], extraKernels: [EL9] })],
    ['NoKernelMapping', revisionV1, createContext({ kernels: [UBUNTU], extraKernels: [EL9] })],
    ['ClusterTooOld', draRevision, createContext({ kubernetesVersion: 'v1.33.5+k3s1' })],
    ['ImageMissing', revisionV1, createContext({ imageStatuses: { [EL9]: 'missing' }, extraKernels: [EL9_NEXT] })],
    ['ImagePending', revisionV1, createContext({ imageStatuses: { [EL9]: 'pending' } })],
    ['InvalidSpec', createRevision('v1', { version: '2' }), createContext({ work: createWorkView(revisionV1) })],
  ])('by %s', (reason, revision, context) => {
    const { rendering, blocker } = planRevision(revision, context);
    expect([rendering, blocker.reason]).toEqual([undefined, reason]);
  });

  test.each(['v1.34.0', 'v1.100.1', null])('but not for DRA on %s', (kubernetesVersion) => {
    expect(getMappedKernels(planRevision(draRevision, createContext({ kubernetesVersion })).rendering)).toEqual([EL9]);
  });
});

describe('images', () => {
  const bothKernels = [EL9, EL9_NEXT];

  test('a missing image for a kernel that the work maps blocks the whole change', () => {
    const plan = planRevision(
      revisionV2,
      createContext({
        kernels: bothKernels,
        work: createWorkView(revisionV1, bothKernels),
        imageStatuses: { [EL9_NEXT]: 'missing' },
      }),
    );
    expect([plan.rendering, plan.blocker.subject]).toEqual([undefined, `acme:v2-${EL9_NEXT}`]);
  });

  test('a missing image for an extra kernel that the work maps excludes only that kernel', () => {
    const context = createContext({
      extraKernels: [EL9_NEXT],
      work: createWorkView(revisionV1, bothKernels),
      imageStatuses: { [EL9_NEXT]: 'missing' },
    });
    const plan = planRevision(revisionV2, context);
    expect([plan.blocker, [...plan.excludedKernels.keys()], plan.rendering.mappedKernels.length]).toEqual([
      undefined,
      [EL9_NEXT],
      1,
    ]);
  });

  test('a missing image for any other kernel excludes only that kernel', () => {
    const plan = planRevision(
      revisionV2,
      createContext({
        kernels: bothKernels,
        work: createWorkView(revisionV1),
        imageStatuses: { [EL9_NEXT]: 'missing' },
      }),
    );
    expect([getMappedKernels(plan.rendering), [...plan.excludedKernels.keys()]]).toEqual([[EL9], [EL9_NEXT]]);
  });

  test('delivery waits for the first check, so that one write delivers every kernel', () => {
    expect(
      planRevision(revisionV1, createContext({ kernels: bothKernels, imageStatuses: { [EL9_NEXT]: 'checking' } })),
    ).toEqual({
      pendingMessage: expect.stringContaining(EL9_NEXT),
    });
  });

  test('for any check results, no plan unmaps a running kernel, adds an unverified image or rejects a delivered one', async () => {
    const allKernels = ['5.1.0', '5.2.0', '5.3.0'];
    const imageStatuses = fc.record(
      Object.fromEntries(
        allKernels.map((kernel) => [kernel, fc.constantFrom('exists', 'missing', 'pending', 'checking')]),
      ),
    );
    const kernelSubset = fc.subarray(allKernels, { minLength: 1 });
    const property = fc.property(
      fc.constantFrom(revisionV1, revisionV2),
      kernelSubset,
      kernelSubset,
      imageStatuses,
      (revision, deliveredKernels, kernels, imageStatuses) => {
        const work = createWorkView(revisionV1, deliveredKernels);
        const context = createContext({ kernels, work, imageStatuses });
        const plannedRendering = planRevision(revision, context).rendering;
        if (revision === revisionV1 && kernels.every((kernel) => deliveredKernels.includes(kernel)))
          expect(getMappedKernels(plannedRendering)).toEqual(kernels);
        const rendering = plannedRendering ?? extendWork(revisionV1, work, context);
        if (!rendering) return;
        expect(findUnloadCause(rendering, work, context.cluster)).toBeUndefined();
        const newMappings = rendering.mappedKernels.filter(
          ({ kernel, image }) => work.content.images.get(kernel) !== image,
        );
        expect(newMappings.filter(({ kernel }) => imageStatuses[kernel] !== 'exists')).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe('extendWork', () => {
  test('adds a new kernel with the current revision, and removes none', () => {
    const extendedRendering = extendWork(
      revisionV1,
      createWorkView(revisionV1),
      createContext({ kernels: toKernelSet([EL9_NEXT, UBUNTU]) }),
    );
    expect([...extendedRendering.content.images.values()]).toEqual([`acme:v1-${EL9}`, `acme:v1-${EL9_NEXT}`]);
  });

  test('returns undefined if the revision would change more than the mappings', () => {
    expect(
      extendWork(revisionV2, createWorkView(revisionV1), createContext({ kernels: [EL9, EL9_NEXT] })),
    ).toBeUndefined();
  });
});

describe('a work update', () => {
  const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'other', uid: 'other' };
  const createExistingWork = () => {
    const { metadata, ...work } = buildWork(createDesiredWork(revisionV1), 1000);
    const foreignMetadata = {
      labels: { ...metadata.labels, team: 'a' },
      annotations: { ...metadata.annotations, note: 'b' },
      finalizers: ['cleanup'],
    };
    return toWorkView(
      {
        ...work,
        metadata: {
          ...metadata,
          ...foreignMetadata,
          resourceVersion: '7',
          ownerReferences: [owner, ...metadata.ownerReferences],
        },
      },
      2000,
    );
  };

  test('is not required if other clients only added metadata', () => {
    expect([
      isWorkUpToDate(createExistingWork(), createDesiredWork(revisionV1)),
      isWorkUpToDate(createExistingWork(), createDesiredWork(revisionV2)),
    ]).toEqual([true, false]);
  });

  test('preserves the metadata of other clients, and sets the resourceVersion precondition', () => {
    expect(
      buildWork({ ...createDesiredWork(revisionV2), moduleUid: 'uid-2' }, 5000, createExistingWork()).metadata,
    ).toMatchObject({
      resourceVersion: '7',
      labels: { team: 'a' },
      annotations: {
        note: 'b',
        'modfleet.io/revision': revisionV2.id,
        'modfleet.io/delivered-at': '1970-01-01T00:00:05.000Z',
      },
      finalizers: ['cleanup'],
      ownerReferences: [owner, { uid: 'uid-2', controller: true }],
    });
  });

  test('keeps delivered-at if the manifests are unchanged', () => {
    const { annotations } = buildWork(
      { ...createDesiredWork(revisionV1), moduleUid: 'uid-2' },
      5000,
      createExistingWork(),
    ).metadata;
    expect(annotations['modfleet.io/delivered-at']).toBe('1970-01-01T00:00:01.000Z');
  });
});
