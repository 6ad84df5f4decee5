import { jest } from '@jest/globals';
import { Informers } from '#controller/informers.js';
import {
  CLUSTERS,
  INJECT_SECRET_ANNOTATION,
  MODULES,
  POLICIES,
  POLICY_ANNOTATION,
  SKIP_IMAGE_CHECK_ANNOTATION,
  WINDOWS,
  WORKS,
} from '#fleet/model/names.js';
import { DatabaseServer } from '#hub/dependencies/database-server.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import {
  addCluster,
  buildCluster,
  buildModule,
  buildNamespace,
  buildPolicy,
  buildWindow,
  type ModuleOptions,
} from '#simulator/objects.js';
import { buildWorkStatus } from '#simulator/work-status.js';
import { CliProcess } from '#test/cli-process.js';
import { startApp, type TestApp } from '#test/app.js';
import { buildConfigMap } from '#test/companions.js';
import { EL9, EL9_NEXT } from '#test/fleet.js';
import { startPostgres, type TestPostgres } from '#test/postgres.js';
import { applyPlacementDecision } from '#test/rollout/spokes.js';
import { waitUntil } from '#test/wait-until.js';

// An annotation edit changes neither the generation nor, in some cases, the revision of a module.
const INJECT_SECRET_ANNOTATIONS = { [INJECT_SECRET_ANNOTATION]: '[{"secretName": "licence", "path": "/etc/licence"}]' };
const SKIP_IMAGE_CHECK_ANNOTATIONS = { [SKIP_IMAGE_CHECK_ANNOTATION]: 'true' };
const EDGE_LABELS = { site: 'edge' };
const NODE_COUNTS = { matching: 3, desired: 3, available: 3 };

const hub = new MemoryHub();
let postgres: TestPostgres;
let replicas: TestApp[] = [];
/** If defined, the replicas' writes of works and rows wait until this promise resolves. */
let resumePromise: Promise<void> | undefined;

/** `hub`, with writes of works delayed by `resumePromise`. */
const api = new Proxy(hub, {
  get:
    (target, method: string) =>
    (resource, ...args) =>
      resumePromise && resource === WORKS && ['create', 'replace', 'patch', 'apply'].includes(method)
        ? resumePromise.then(() => target[method](resource, ...args))
        : target[method](resource, ...args),
});

const wrapRecorder = (recorder) => ({
  start: (...args) => recorder.start(...args),
  stop: () => recorder.stop(),
  markDirty: (...args) => void Promise.resolve(resumePromise).then(() => recorder.markDirty(...args)),
});

beforeAll(async () => {
  postgres = await startPostgres();
  await hub.create(NAMESPACES, buildNamespace('kube-system'));
  await addCluster(hub, buildCluster('edge', { labels: EDGE_LABELS, kernels: [EL9, EL9_NEXT] }));
  // EL9_NEXT has no image, so the work excludes that kernel unless the image check is skipped.
  const checkImage = async ({ image }) =>
    image.endsWith(EL9) ? { status: 'exists' } : { status: 'missing', message: 'manifest unknown' };
  const images = { mode: 'registry', registry: { mirrors: {} }, probe: { checkImage } };
  const options = { api, images, wrapRecorder, database: new DatabaseServer(await postgres.createDatabase()) };
  replicas = [await startApp(options), await startApp(options)];
});
afterAll(async () => {
  await Promise.all(replicas.map((replica) => replica.stop()));
  await postgres?.close();
});

function createModule(name: string, annotations = {}, options: ModuleOptions = {}) {
  const moduleSpec = { devicePlugin: { container: { image: 'plugin:v1' } } };
  const image = 'registry.example.com/acme:$KERNEL_FULL_VERSION';
  return hub.apply(MODULES, buildModule(name, { image, moduleSpec, annotations, selector: EDGE_LABELS, ...options }));
}

/** Waits for the work to reach `generation`, and reports all its nodes as available. */
async function reportHealthy(name: string, generation: number, cluster = 'edge') {
  const work = await waitUntil(async () => {
    const work = await hub.get(WORKS, { name, namespace: cluster });
    expect(work?.metadata.generation).toBe(generation);
    return work;
  });
  const status = buildWorkStatus(work, { counts: { moduleLoader: NODE_COUNTS, devicePlugin: NODE_COUNTS } });
  await hub.patch(WORKS, work.metadata, { status }, { subresource: 'status' });
}

async function expectOutcome(name: string, expectedOutcome: string, condition = 'healthy', expectedFields = {}) {
  for (const { url } of replicas) {
    const response = await fetch(`${url}/api/v1/modules/${name}/readiness?for=${condition}`);
    expect(await response.json()).toMatchObject({ outcome: expectedOutcome, stale: false, ...expectedFields });
  }
}

/** Edits the annotations, and calls `runAssertions` while the work and the database still have the previous version. */
async function editWithWritesPaused(name: string, annotations: object, runAssertions: () => Promise<void>) {
  const { promise, resolve } = Promise.withResolvers<void>();
  resumePromise = promise;
  try {
    const editedModule = await hub.patch(MODULES, { name }, { metadata: { annotations } });
    expect(editedModule.metadata).toMatchObject({ generation: 1 });
    await runAssertions();
  } finally {
    resumePromise = undefined;
    resolve();
  }
}

test.each([
  ['secret', INJECT_SECRET_ANNOTATIONS, false],
  ['unchecked', SKIP_IMAGE_CHECK_ANNOTATIONS, false],
  ['unchecked-with-policy', SKIP_IMAGE_CHECK_ANNOTATIONS, true],
])('after an annotation edit, only the updated work makes module %s ready', async (name, annotations, hasPolicy) => {
  if (hasPolicy) await hub.apply(POLICIES, buildPolicy(name, { rollout: { soak: '0s' } }));
  await createModule(name);
  await reportHealthy(name, 1);
  await waitUntil(() => expectOutcome(name, 'ready'));

  await editWithWritesPaused(name, annotations, async () => {
    for (const condition of ['healthy', 'applied']) await expectOutcome(name, 'waiting', condition);
  });
  await reportHealthy(name, 2);
  await waitUntil(() => expectOutcome(name, 'ready'));
});

test('an annotation that changes no work leaves the module ready', async () => {
  await createModule('annotated');
  await reportHealthy('annotated', 1);
  await waitUntil(() => expectOutcome('annotated', 'ready'));
  await hub.patch(MODULES, { name: 'annotated' }, { metadata: { annotations: { team: 'hpc' } } });
  await waitUntil(() => expectOutcome('annotated', 'ready'));
});

test('a validation error that has been fixed is no longer a failure', async () => {
  await createModule('typo', { [POLICY_ANNOTATION]: 'requird' });
  await waitUntil(() => expectOutcome('typo', 'failed'));
  await editWithWritesPaused('typo', { [POLICY_ANNOTATION]: 'required' }, () => expectOutcome('typo', 'waiting'));
});

/** Creates a module that is ready on its own two clusters, `NAME-a` and `NAME-b`. Returns a function that edits it. */
async function installOnTwoClusters(name: string) {
  const selector = { site: name };
  const clusters = [`${name}-a`, `${name}-b`];
  for (const cluster of clusters)
    await addCluster(hub, buildCluster(cluster, { labels: { ...selector, name: cluster }, kernels: [EL9] }));
  await createModule(name, {}, { selector });
  for (const cluster of clusters) await reportHealthy(name, 1, cluster);
  await waitUntil(() => expectOutcome(name, 'ready'));
  return () => createModule(name, {}, { selector, image: 'registry.example.com/acme:v2-$KERNEL_FULL_VERSION' });
}

function waitForRollout(name: string, expectedFields: object) {
  return waitUntil(async () => {
    const { rollout } = await (await fetch(`${replicas[0].url}/api/v1/modules/${name}`)).json();
    expect(rollout).toMatchObject(expectedFields);
    return rollout;
  });
}

test('a module is not ready until its Placement has decisions', async () => {
  await installOnTwoClusters('placed');
  await hub.apply(POLICIES, buildPolicy('placed', { placementRef: { namespace: 'default', name: 'sites' } }));
  const message = expect.stringContaining('Placement default/sites has no decisions');
  await waitForRollout('placed', { message });
  for (const condition of ['healthy', 'applied', 'healthy&labelSelector=site'])
    await waitUntil(() => expectOutcome('placed', 'waiting', condition, { message }));

  await applyPlacementDecision(hub, 'sites', 1, ['placed-a', 'placed-b']);
  await waitUntil(() => expectOutcome('placed', 'ready'));
});

function freezeCluster(name: string) {
  const period = { from: '2000-01-01T00:00:00Z', until: '2100-01-01T00:00:00Z' };
  return hub.apply(WINDOWS, buildWindow(name, { type: 'Deny', clusterSelector: { matchLabels: { name } }, ...period }));
}

test('a freeze is a cause for a module with no policy', async () => {
  const editModule = await installOnTwoClusters('frozen');
  await freezeCluster('frozen-b');
  await editModule();
  await reportHealthy('frozen', 2, 'frozen-a');
  const causes = [expect.stringMatching(/^Held \(Freeze\) on frozen-b: .*until 2100-01-01/)];
  for (const condition of ['healthy', 'applied'])
    await waitUntil(() => expectOutcome('frozen', 'waiting', condition, { done: 1, causes }));
  await waitUntil(() => expectOutcome('frozen', 'ready', 'healthy&labelSelector=name=frozen-a', { causes: [] }));
});

test('a skip is a cause after the rollout is complete', async () => {
  const editModule = await installOnTwoClusters('skipped');
  const window = await freezeCluster('skipped-b');
  await hub.apply(POLICIES, buildPolicy('skipped', { rollout: { soak: '0s' } }));
  await editModule();
  await reportHealthy('skipped', 2, 'skipped-a');
  const { revision } = await waitForRollout('skipped', { phase: 'Progressing' });
  const response = await fetch(`${replicas[0].url}/api/v1/modules/skipped/rollout/skip`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ revision, cluster: 'skipped-b' }),
  });
  expect(response.ok).toBe(true);
  await waitForRollout('skipped', { phase: 'Complete' });
  await hub.delete(WINDOWS, window.metadata, { uid: window.metadata.uid });
  const causes = [expect.stringMatching(/^Held \(Skip\) on skipped-b: /)];
  await waitUntil(() => expectOutcome('skipped', 'waiting', 'healthy', { done: 1, causes }));
});

test.each([
  ['terminating', 'Removing', '100%'],
  ['unapproved', 'Blocked', 0],
])('the condition applied ignores a deselected cluster whose removal is %s', async (name, state, maxRemovals) => {
  const editModule = await installOnTwoClusters(name);
  await hub.apply(POLICIES, buildPolicy(name, { maxRemovals }));
  await waitForRollout(name, { policyVersion: expect.any(String) });
  // An offline work agent never removes its finalizer.
  await hub.patch(WORKS, { name, namespace: `${name}-b` }, { metadata: { finalizers: ['example.com/cleanup'] } });
  await hub.patch(CLUSTERS, { name: `${name}-b` }, { metadata: { labels: { site: null } } });
  const causes = [expect.stringMatching(`^${state} .* on ${name}-b`)];
  await waitUntil(() => expectOutcome(name, 'waiting', 'healthy', { targets: 2, causes }));
  await waitUntil(() => expectOutcome(name, 'ready', 'applied', { done: 1, targets: 1 }));
  await expectOutcome(name, 'waiting', `applied&labelSelector=name=${name}-b`, { targets: 0 });

  await editModule();
  await waitUntil(() => expectOutcome(name, 'waiting', 'applied', { done: 0, targets: 1 }));
  await reportHealthy(name, 2, `${name}-a`);
  await waitUntil(() => expectOutcome(name, 'ready', 'applied'));
});

test('a halt after the deletion of a policy with companions is a failure, until the module is edited', async () => {
  const editModule = await installOnTwoClusters('halted');
  const spec = { rollout: { soak: '1h' }, companions: [buildConfigMap({ key: 'value' })] };
  const { metadata } = await hub.apply(POLICIES, buildPolicy('halted', spec));
  await waitForRollout('halted', { phase: 'Progressing' });
  await editModule();
  await waitUntil(async () =>
    expect(JSON.stringify(await hub.get(WORKS, { name: 'halted', namespace: 'halted-a' }))).toContain('acme:v2-'),
  );
  await hub.delete(POLICIES, metadata, { uid: metadata.uid });
  await waitForRollout('halted', { phase: 'Halted' });
  const message = expect.stringContaining('the policy was deleted');
  for (const condition of ['healthy', 'applied'])
    await waitUntil(() => expectOutcome('halted', 'failed', condition, { message }));

  await createModule(
    'halted',
    {},
    { selector: { site: 'halted' }, image: 'registry.example.com/acme:v3-$KERNEL_FULL_VERSION' },
  );
  await expectOutcome('halted', 'waiting');
});

test('a replica with a stale cache confirms nothing, although the database is current', async () => {
  await installOnTwoClusters('outdated');
  const { url } = replicas[1];
  const fetchJson = async (path: string, init = {}) => (await fetch(`${url}/api/v1/${path}`, init)).json();
  const body = JSON.stringify(buildModule('proposed'));
  const fetchResponses = async () => ({
    summary: await fetchJson('summary'),
    readiness: await fetchJson('modules/outdated/readiness?labelSelector=site'),
    preflight: await fetchJson(`preflight?kernel=${EL9}&labelSelector=site=outdated`),
    plan: await fetchJson('plan', { method: 'POST', headers: { 'content-type': 'application/json' }, body }),
    planProcess: await new CliProcess(url, 'plan -f - --detailed-exitcode', {}, body).exitPromise,
  });
  expect(await fetchResponses()).toMatchObject({
    readiness: { outcome: 'ready' },
    preflight: { ready: true },
    planProcess: { code: 3 },
  });

  const isFreshSpy = jest.spyOn(replicas[1].app.get(Informers).works, 'isFresh', 'get').mockReturnValue(false);
  expect(await fetchResponses().finally(() => isFreshSpy.mockRestore())).toMatchObject({
    summary: { stale: false },
    readiness: { outcome: 'waiting', stale: true },
    preflight: { ready: false, stale: true },
    plan: { stale: true },
    planProcess: { code: 1 },
  });
});
