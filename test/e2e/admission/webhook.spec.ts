import { rmSync } from 'node:fs';
import { MODULES, POLICIES } from '#fleet/model/names.js';
import { NAMESPACES, PODS } from '#kube/client/resources.js';
import { buildModule, buildPolicy, buildWindow } from '#simulator/objects.js';
import { createCertificates } from '#test/certificates.js';
import { renderChart } from '#test/chart.js';
import { applyEdits } from '#test/field-edits.js';
import { waitUntil } from '#test/wait-until.js';
import { EXAMPLES_DIRECTORY } from '#test/examples.js';
import { EL9, UBUNTU } from '#test/fleet.js';
import { HUB_TOOLS, NAMESPACE, TestHub } from '#test/hub.js';
import type { Service } from '#test/service.js';
import { describeWithTools } from '#test/tools.js';

const CONTAINER_PATH = 'spec.moduleSpec.moduleLoader.container';
const LICENCE_INJECTION = { secretName: 'licence', path: '/etc/licence' };

describeWithTools(HUB_TOOLS, 'the webhooks, registered with an API server', () => {
  let hub: TestHub;
  let certificates: ReturnType<typeof createCertificates>;
  let leader: Service;
  let standby: Service;
  let configurations;

  /** Applies the chart's webhook configurations, with the replica's URL instead of the Service reference. */
  async function registerWebhooks({ webhookPort }: Service) {
    const items = configurations.map((configuration) => ({
      ...configuration,
      webhooks: configuration.webhooks.map((webhook) => {
        const url = `https://127.0.0.1:${webhookPort}${webhook.clientConfig.service.path}`;
        return { ...webhook, clientConfig: { url, caBundle: btoa(certificates.ca) } };
      }),
    }));
    await hub.kube.runKubectl(['apply', '--filename=-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  }

  /** Returns kubectl's warnings and errors, or an empty string if there are none. */
  const getKubectlErrors = (args: string[], object?: object): Promise<string> =>
    hub.kube.runKubectl([...args, '--warnings-as-errors'], JSON.stringify(object)).then(
      () => '',
      ({ stderr }) => stderr,
    );
  const applyObject = (object: object, ...flags: string[]) =>
    getKubectlErrors(['apply', '--filename=-', ...flags], object);
  const hasObject = async (name: string, kind = MODULES) => (await hub.api.get(kind, { name })) !== undefined;
  const buildTestModule = (name: string, options = {}) => buildModule(name, { selector: { test: name }, ...options });

  let podCount = 0;
  async function createPod(injections: unknown, spec = {}, namespace = 'opted-in') {
    const annotations = injections ? { 'modfleet.io/inject-secret': JSON.stringify(injections) } : {};
    const metadata = { name: `pod-${podCount++}`, namespace, annotations };
    return hub.api.create(PODS, { metadata, spec: { containers: [{ name: 'app', image: 'app:1' }], ...spec } });
  }
  const isInjectionActive = async () => (await createPod([LICENCE_INJECTION])).spec.volumes !== undefined;
  const waitForValidation = () =>
    waitUntil(async () =>
      expect(await applyObject(buildTestModule('probe', { image: 'untagged' }), '--dry-run=server')).toContain(
        'needs a tag',
      ),
    );

  beforeAll(async () => {
    hub = await TestHub.start();
    certificates = createCertificates();
    const env = { MODFLEET_WEBHOOK_CERT_DIR: certificates.directory, MODFLEET_WEBHOOK_PORT: '0' };
    leader = await hub.startLeader({ ...env, MODFLEET_SECRET_INJECTION: 'false' });
    standby = await hub.startReplica(env);
    configurations = (await renderChart({ namespace: NAMESPACE })).filter(({ kind }) => kind.includes('Webhook'));
    const invalidModule = applyEdits(buildTestModule('finalized', { image: 'untagged' }), {
      'metadata.finalizers': ['a.io/a', 'a.io/b'],
    });
    await hub.apply(invalidModule);
    await hub.apply(buildTestModule('versioned'));
    await hub.addCluster('versioned', { labels: { test: 'versioned' } });
    await hub.waitForWork('versioned', 'versioned');
    await hub.apply(applyEdits(buildTestModule('versioned'), { [`${CONTAINER_PATH}.version`]: '1' }));
    await registerWebhooks(standby);
    const metadata = { name: 'opted-in', labels: { 'modfleet.io/inject-secrets': 'enabled' } };
    await hub.api.create(NAMESPACES, { metadata });
    await waitForValidation();
    await waitUntil(async () => expect(await isInjectionActive()).toBe(true));
  });
  afterAll(async () => {
    await hub?.stop();
    if (certificates) rmSync(certificates.directory, { recursive: true });
  });

  test('a revision names the authenticated user that made it, whatever the client or the annotation claims', async () => {
    const waitForEdit = (expected: object) =>
      waitUntil(async () => expect((await leader.get('/modules/authored/revisions')).items[0]).toMatchObject(expected));
    const applyAsUser = async (user: string, image: string, annotations = {}) => {
      const module = applyEdits(buildTestModule('authored', { image }), { 'metadata.annotations': annotations });
      expect(await applyObject(module, `--as=${user}`, '--as-group=system:masters', '--field-manager=helm')).toBe('');
    };
    await applyAsUser('release-bot', 'acme:v1', { 'kubernetes.io/change-cause': 'First release' });
    await waitForEdit({
      version: 'v1',
      author: 'release-bot',
      authorSource: 'Admission',
      changeCause: 'First release',
    });

    const { annotations } = (await hub.api.get(MODULES, { name: 'authored' })).metadata;
    const copiedStamp = { 'modfleet.io/author': annotations['modfleet.io/author'] };
    await hub.kube.runKubectl([
      'annotate',
      'managedclustermodule',
      'authored',
      '--overwrite',
      'modfleet.io/author=admin',
    ]);
    expect((await hub.api.get(MODULES, { name: 'authored' })).metadata.annotations).toMatchObject(copiedStamp);
    await applyAsUser('on-call', 'acme:v2', copiedStamp);
    await waitForEdit({ version: 'v2', author: 'on-call', authorSource: 'Admission', changeCause: null });
  });

  test('a revision that was made before the webhook was registered names only its field manager', async () => {
    const { items } = await leader.get('/modules/versioned/revisions');
    expect(items.at(-1)).toMatchObject({ author: expect.any(String), authorSource: 'FieldManager' });
  });

  test('denies a window with an invalid time zone or a misspelled selector, and names the field', async () => {
    const applyWindow = (fields) =>
      applyObject(
        buildWindow('nightly', { type: 'Allow', schedule: '0 2 * * *', duration: '3h', ...fields }),
        '--dry-run=server',
      );
    expect(await applyWindow({ timeZone: 'Berlin' })).toContain('spec.timeZone');
    expect(await applyWindow({ clusterSelecter: {} })).toContain('spec.clusterSelecter');
  });

  test('every example is admitted, and the only warning is that the service has no Prometheus URL', async () => {
    const errors = await getKubectlErrors(['apply', `--filename=${EXAMPLES_DIRECTORY}`, '--dry-run=server']);
    expect(errors.match(/^Warning: .*|.*denied.*/gm)).toEqual([
      expect.stringContaining('MODFLEET_PROMETHEUS_URL is not set'),
    ]);
  });

  test.each([
    [
      'policy status',
      (name: string, request: object) => [
        ...['patch', 'modulepolicy', name, '--subresource=status', '--type=merge'],
        `--patch=${JSON.stringify({ status: { requests: [request] } })}`,
      ],
    ],
    [
      'state annotation',
      (name: string, request: object) => [
        ...['annotate', 'configmap', `modfleet-rollout-${name}`, `--namespace=${NAMESPACE}`],
        `modfleet.io/request=${JSON.stringify(request)}`,
      ],
    ],
  ])('a rollout request in the %s is recorded with the authenticated user', async (channel, buildArgs) => {
    const name = channel.replace(' ', '-');
    const waitForRollout = (expected: object) =>
      waitUntil(async () => {
        const rollout = await leader.get(`/modules/${name}/rollout`);
        expect(rollout).toMatchObject(expected);
        return rollout;
      });
    await hub.apply(buildPolicy(name, {}));
    await hub.apply(buildTestModule(name));
    const { revision } = await waitForRollout({ phase: 'Progressing' });
    const args = buildArgs(name, { action: 'pause', revision, by: 'root' });
    await hub.kube.runKubectl([...args, '--as=oncall', '--as-group=system:masters']);
    await waitForRollout({ phase: 'Paused', actions: [{ action: 'pause', by: 'oncall' }] });
  });

  test('an invalid module is denied with all its errors', async () => {
    const denial = await applyObject(buildTestModule('invalid', { image: 'untagged', regexp: '(?!rt)' }));
    expect(denial).toContain('denied the request: 2 errors:');
    expect(denial).toContain(`${CONTAINER_PATH}.kernelMappings[0].regexp: is not a Go (RE2) regular expression`);
    expect(denial).toContain(`${CONTAINER_PATH}.kernelMappings[0].containerImage: "untagged" needs a tag`);
    expect(await hasObject('invalid')).toBe(false);
  });

  test('an odd CPU count is admitted with a warning', async () => {
    const container = { image: 'plugin:1', resources: { limits: { cpu: 1, memory: '1Gi' } } };
    const warning = await applyObject(buildTestModule('odd', { moduleSpec: { devicePlugin: { container } } }));
    expect(warning).toMatch(/spec.moduleSpec.devicePlugin.container.resources.limits.cpu: .*SMTAlignmentError/);
    expect(await hasObject('odd')).toBe(true);
  });

  test('a version cannot be added, but one that was added without the webhook can be removed', async () => {
    const versionedModule = applyEdits(buildTestModule('versioned'), { [`${CONTAINER_PATH}.version`]: '1' });
    await waitUntil(() => hub.apply(buildTestModule('versioned')));
    expect(await applyObject(versionedModule)).toContain('version: cannot be added to an existing module');
  });

  test('an edit that unmaps a kernel in use is admitted with a warning', async () => {
    await hub.addCluster('unmap-a', { labels: { test: 'unmap' }, kernels: [EL9, UBUNTU] });
    await hub.addCluster('unmap-b', { labels: { test: 'unmap' }, kernels: [UBUNTU] });
    expect(await applyObject(buildTestModule('unmap'))).toBe('');
    await Promise.all(['unmap-a', 'unmap-b'].map((cluster) => hub.waitForWork('unmap', cluster)));
    await waitUntil(async () => {
      const output = await applyObject(buildTestModule('unmap', { regexp: '^5' }), '--dry-run=server');
      expect(output.match(/this edit .*/g)).toEqual([
        `this edit leaves the kernel ${UBUNTU} unmapped, which is in use on 2 clusters`,
      ]);
    });
    expect(await applyObject(buildTestModule('unmap', { regexp: '^[56]' }))).toBe('');
  });

  test('an invalid module allows the removal of finalizers, before and after its deletion', async () => {
    const patchModule = (value: object) => hub.api.patch(MODULES, { name: 'finalized' }, value);
    await expect(patchModule({ spec: { spokeNamespace: 'other' } })).rejects.toThrow('needs a tag');
    await patchModule({ metadata: { finalizers: ['a.io/a'], labels: { a: 'b' } } });
    await hub.deleteModule('finalized');
    await patchModule({ metadata: { finalizers: null } });
    expect(await hasObject('finalized')).toBe(false);
  });

  test('a policy is validated by itself, and against its module if that exists', async () => {
    expect(await applyObject(buildPolicy('alone', { rollout: { soak: 'long' } }))).toContain(
      'soak: must be a duration',
    );
    const claim = buildPolicy('alone', { hostVolumes: [{ volume: 'vfio', accessMode: 'single-node-writer' }] });
    expect(await applyObject(claim, '--dry-run=server')).toBe('');
    await hub.apply(buildTestModule('alone'));
    await waitUntil(async () =>
      expect(await applyObject(claim, '--dry-run=server')).toContain('the module has no hostPath volume named "vfio"'),
    );
    expect(await hasObject('alone', POLICIES)).toBe(false);
  });

  test('a pod gets read-only mounts in the selected containers, for any valid Secret name', async () => {
    const longSecretName = `${'a'.repeat(100)}.example.com`;
    const injections = [
      LICENCE_INJECTION,
      { ...LICENCE_INJECTION, path: '/opt/licence' },
      { secretName: longSecretName, path: '/key', containers: ['second'] },
    ];
    const initContainers = ['first', 'second'].map((name) => ({ name, image: 'init:1' }));
    const { spec } = await createPod(injections, { initContainers });
    const getSecretName = (name) => spec.volumes.find((volume) => volume.name === name).secret.secretName;
    const mounts = [...spec.initContainers, ...spec.containers].map(({ volumeMounts }) =>
      volumeMounts.map(({ name, mountPath, readOnly }) => `${getSecretName(name)} ${mountPath} ${readOnly}`),
    );
    const licenceMounts = ['licence /etc/licence true', 'licence /opt/licence true'];
    expect(mounts).toEqual([licenceMounts, [...licenceMounts, `${longSecretName} /key true`], licenceMounts]);
    expect(spec.volumes).toHaveLength(2);
    expect((await createPod(injections, spec)).spec).toEqual(spec);
  });

  test('kubectl run can request a Secret', async () => {
    const flags = ['--namespace=opted-in', '--image=app:1', '--output=jsonpath={.spec.volumes[*].secret.secretName}'];
    const annotation = `modfleet.io/inject-secret=${JSON.stringify([LICENCE_INJECTION])}`;
    expect(await hub.kube.runKubectl(['run', 'licensed', ...flags, '--annotations', annotation])).toBe('licence');
  });

  test("a pod's own volume of the same name is not reused", async () => {
    const [{ name }] = (await createPod([LICENCE_INJECTION])).spec.volumes;
    const { spec } = await createPod([LICENCE_INJECTION], { volumes: [{ name, emptyDir: {} }] });
    expect(spec.volumes).toMatchObject([{ name, emptyDir: {} }, { secret: { secretName: 'licence' } }]);
    expect(spec.containers[0].volumeMounts).toMatchObject([{ name: spec.volumes[1].name }]);
  });

  test('a malformed annotation or a mount path conflict denies the pod with the cause', async () => {
    await expect(createPod([{ secretName: 'licence' }])).rejects.toThrow('inject-secret: [0].path: is required');
    const containers = [
      { name: 'app', image: 'app:1', volumeMounts: [{ name: 'data', mountPath: LICENCE_INJECTION.path }] },
    ];
    await expect(
      createPod([LICENCE_INJECTION], { containers, volumes: [{ name: 'data', emptyDir: {} }] }),
    ).rejects.toThrow('already mounts the volume "data"');
  });

  test('a pod with no annotation, or in a namespace that has not opted in, is not mutated', async () => {
    expect((await createPod(undefined)).spec.volumes).toBeUndefined();
    expect((await createPod([LICENCE_INJECTION], {}, 'default')).spec.volumes).toBeUndefined();
  });

  test('a rotated certificate is served without a restart', async () => {
    certificates = createCertificates(certificates.directory);
    // The API server keeps its open connections until the CA bundle changes, and then trusts only the new CA.
    await registerWebhooks(leader);
    await waitUntil(async () => expect(await isInjectionActive()).toBe(false));
    await registerWebhooks(standby);
    await waitUntil(async () => expect(await isInjectionActive()).toBe(true));
    await waitForValidation();
  });

  test('a replica with injection disabled still validates', async () => {
    await registerWebhooks(leader);
    await waitUntil(async () => expect(await isInjectionActive()).toBe(false));
    await waitForValidation();
    expect(await isInjectionActive()).toBe(false);
  });

  /** `guardName` is the substring of a denial that names the webhook or the admission policy. */
  async function expectDeletionGuard(guardName: string) {
    const crd = `${MODULES.plural}.${MODULES.group}`;
    const tryDelete = (...args) => getKubectlErrors(['delete', ...args, '--dry-run=server', '--wait=false']);
    const tryDeleteCollection = (path, name) =>
      getKubectlErrors(['delete', `--raw=/apis/${path}?fieldSelector=metadata.name%3D${name}`]);
    const approveDeletion = (denial) => hub.kube.runKubectl(/first run: kubectl (.*)/.exec(denial)[1].split(' '));

    await hub.apply(buildTestModule('guarded'));
    await waitUntil(async () => expect(await tryDelete(crd, 'guarded')).toContain(guardName));
    expect(await tryDelete(crd, 'guarded', '--cascade=foreground')).toContain(guardName);
    expect(await tryDeleteCollection(`${MODULES.apiVersion}/${MODULES.plural}`, 'guarded')).toContain(guardName);
    expect(await tryDelete(crd, 'guarded', '--cascade=orphan')).toBe('');

    // With no garbage collector, the module keeps the orphan finalizer, which a cascading deletion would remove.
    await hub.kube.runKubectl(['delete', crd, 'guarded', '--cascade=orphan', '--wait=false']);
    await approveDeletion(await tryDelete(crd, 'guarded'));
    await hub.kube.runKubectl(['delete', crd, 'guarded', '--wait=false']);
    expect(await hasObject('guarded')).toBe(false);

    expect(await tryDelete('crd', crd, '--cascade=orphan')).toContain(guardName);
    expect(await tryDeleteCollection('apiextensions.k8s.io/v1/customresourcedefinitions', crd)).toContain(guardName);
    expect(await tryDelete('crd', `${POLICIES.plural}.${POLICIES.group}`)).toBe('');
    await approveDeletion(await tryDelete('crd', crd));
    expect(await tryDelete('crd', crd)).toBe('');
    await hub.kube.runKubectl(['annotate', 'crd', crd, 'modfleet.io/approve-deletion-']);
  }

  test('deleting a module with no policy, or its CRD, requires approval', () =>
    expectDeletionGuard('validate.modfleet.io'));

  test('an outage blocks no pod and no module', async () => {
    await Promise.all([leader.stop(), standby.stop()]);
    expect(await isInjectionActive()).toBe(false);
    expect(await applyObject(buildTestModule('unchecked', { image: 'untagged' }))).toBe('');
  });

  test('the ValidatingAdmissionPolicy guards the same deletions during an outage', async () => {
    const objects = await renderChart({ namespace: NAMESPACE, values: { tls: { provider: 'openshift' } } });
    const items = objects.filter(({ kind }) => kind.startsWith('ValidatingAdmissionPolicy'));
    expect(await applyObject({ apiVersion: 'v1', kind: 'List', items })).toBe('');
    await expectDeletionGuard('ValidatingAdmissionPolicy');
  });
});
