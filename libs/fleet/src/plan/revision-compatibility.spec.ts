import { readFileSync } from 'node:fs';
import { toKernelSet } from '../model/cluster.js';
import { DEFAULT_RULES } from '../validation/report.js';
import { toDesiredModule } from './desired-module.js';
import { buildWork, isWorkUpToDate } from './desired-work.js';
import { addImageFeedback } from './image-feedback.js';
import { Revision } from './revision.js';
import {
  buildAccessModesAnnotation,
  buildReleasingAnnotation,
  getContentClaims,
  getHeldClaims,
} from './work-claims.js';
import { toWorkView } from './work-view.js';

// Each `expected` value is the output of the release that defined format version 1. Never regenerate one: a
// difference means that an upgrade would start a rollout or change a Module. Only a work's feedback rules may differ.
const cases = JSON.parse(readFileSync('test/fixtures/v1/revisions.json', 'utf8'));
const DELIVERED_AT = Date.parse('2027-01-01T00:00:00Z');

const formatWithoutFeedbackRules = (work) => JSON.stringify([work.metadata, work.spec.workload], null, 2);

describe.each(cases)('compatibility with format version 1: $name', ({ module, policy, kernels, expected }) => {
  const accessModes = policy?.spec.hostVolumes;
  const createRevision = () => Revision.fromModule(module, policy);

  test('is valid, unless the API server would reject its DaemonSet', () => {
    const { faults } = toDesiredModule(module, policy, DEFAULT_RULES);
    const hasParentSegment = JSON.stringify(module).includes('/sys/bus/../class');
    expect(faults.map(({ message }) => message)).toEqual(hasParentSegment ? ['must not contain ".."'] : []);
  });

  /** Marks every claim as releasing, so that the work has both claim annotations. */
  function createDesiredWork(revision: Revision) {
    const rendering = revision.renderForKernels(toKernelSet(kernels));
    const annotations = {
      ...buildAccessModesAnnotation(accessModes),
      ...buildReleasingAnnotation(getContentClaims(rendering.content, accessModes), []),
    };
    return { rendering, cluster: 'spoke-1', moduleUid: 'module-uid', annotations };
  }

  test('computes the same hashes and ControllerRevision data', () => {
    const revision = createRevision();
    const { id, moduleId, data } = revision;
    const { manifestsHash } = createDesiredWork(revision).rendering.content;
    const { work, configsHash, ...expectedValues } = expected;
    expect({ id, moduleId, manifestsHash, data }).toEqual(expectedValues);
  });

  test('renders the same work from the module and from the stored revision', () => {
    for (const revision of [createRevision(), new Revision(expected.data)]) {
      const work = buildWork(createDesiredWork(revision), DELIVERED_AT);
      expect(formatWithoutFeedbackRules(work)).toBe(formatWithoutFeedbackRules(expected.work));
    }
  });

  test('adds the feedback rules to the stored work in one write, which changes nothing that it delivers', () => {
    const desiredWork = createDesiredWork(createRevision());
    desiredWork.rendering = addImageFeedback(desiredWork.rendering);
    const storedView = toWorkView(expected.work, DELIVERED_AT);
    const now = DELIVERED_AT + 3_600_000;
    const updatedView = toWorkView(buildWork(desiredWork, now, storedView), now);
    expect(updatedView.annotations).toMatchObject(storedView.annotations);
    expect([updatedView.content.module, updatedView.content.companions]).toEqual([
      storedView.content.module,
      storedView.content.companions,
    ]);
    expect(isWorkUpToDate(updatedView, desiredWork)).toBe(true);
  });
});

const getRecordedClaims = (work) => work.metadata.annotations['modfleet.io/releasing-volumes'];

test.each(cases.filter(({ expected }) => getRecordedClaims(expected.work)))(
  'derives the recorded claims from an applied work, without its policy: $name',
  ({ expected }) => {
    const work = toWorkView(expected.work, DELIVERED_AT);
    const heldClaims = getHeldClaims({ ...work, status: { ...work.status, isApplied: true } }, undefined);
    expect(heldClaims).toEqual(expect.arrayContaining(JSON.parse(getRecordedClaims(expected.work))));
  },
);
