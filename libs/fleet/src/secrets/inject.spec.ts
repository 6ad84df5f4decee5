import * as fc from 'fast-check';
import { buildPolicy } from '#simulator/objects.js';
import { createDriverModule } from '#test/fleet.js';
import { Revision } from '../plan/revision.js';
import { formatIssue } from '../validation/field.js';
import { validateModule } from '../validation/module.js';
import { validatePolicy } from '../validation/policy.js';
import { DEFAULT_RULES as rules } from '../validation/report.js';
import { parseInjections } from './annotation.js';
import { injectSecrets } from './pod.js';

const licenceInjection = { secretName: 'licence', path: '/etc/licence' };
const createContainer = (name, volumeMounts?) => ({ name, image: 'a:1', volumeMounts });

/** Maps each read-only mount path of a container to its Secret name. */
const getMountedSecrets = ({ volumes }, { volumeMounts = [] }) =>
  Object.fromEntries(
    volumeMounts
      .filter(({ readOnly }) => readOnly)
      .map(({ name, mountPath }) => [mountPath, volumes.find((volume) => volume.name === name).secret?.secretName]),
  );

describe('the annotation', () => {
  test.each([
    ['', 'is not JSON'],
    ["[{'secretName': 'a'}]", 'is not JSON'],
    [JSON.stringify(licenceInjection), 'must be a list, not an object'],
    ['[null]', '[0]: must be an object, not null'],
    ['[{"secretName": "a"}]', '[0].path: is required'],
    [JSON.stringify([{ ...licenceInjection, container: ['a'] }]), 'did you mean "containers"?'],
    [JSON.stringify([{ ...licenceInjection, containers: [] }]), 'containers: must not be empty'],
    [JSON.stringify([{ ...licenceInjection, secretName: 'A' }]), 'is not a DNS subdomain'],
    [JSON.stringify([{ ...licenceInjection, path: 'etc' }]), 'must be an absolute path'],
    [JSON.stringify([{ ...licenceInjection, path: '/etc/..' }]), 'must be an absolute path below "/"'],
    [JSON.stringify(Array(65).fill(licenceInjection)), 'has 65 entries, and the limit is 64'],
  ])('rejects invalid value %#', (annotation, cause) => {
    expect(() => parseInjections(annotation)).toThrow(cause);
  });
});

describe('a pod', () => {
  test('each container mounts its Secrets, volume names are valid, and injection is idempotent', async () => {
    const secretNameArbitrary = fc.oneof(
      fc.constantFrom('a.b', 'a-b', `${'a'.repeat(39)}.b`, `${'a'.repeat(250)}.b`, `${'a'.repeat(250)}.c`),
      fc.domain(),
    );
    const entryArbitrary = fc.record({
      secretName: secretNameArbitrary,
      containers: fc.option(fc.subarray(['i', 'a', 'b']), { nil: undefined }),
    });
    const property = fc.property(fc.array(entryArbitrary), (entries) => {
      const injections = entries.map((item, index) => ({ ...item, path: `/s/${index}` }));
      const pod = injectSecrets(
        {
          initContainers: [createContainer('i')],
          containers: [createContainer('a'), createContainer('b')],
          volumes: [],
        },
        injections,
      );
      for (const item of [...pod.initContainers, ...pod.containers]) {
        const expectedInjections = injections.filter(({ containers }) => containers?.includes(item.name) ?? true);
        expect(getMountedSecrets(pod, item)).toEqual(
          Object.fromEntries(expectedInjections.map((injection) => [injection.path, injection.secretName])),
        );
      }
      const names = pod.volumes.map(({ name }) => name);
      for (const name of names) expect(name).toMatch(/^[a-z][a-z0-9-]{0,61}[a-z0-9]$/);
      expect(new Set(names).size).toBe(names.length);
      expect(injectSecrets(pod, injections)).toBe(pod);
    });
    await fc.assert(property, { seed: 6, numRuns: 200 });
  });

  test.each([{ emptyDir: {} }, { secret: { secretName: 'other' } }, { secret: { secretName: 'licence', items: [] } }])(
    'a volume of the same name with the source %j is not reused',
    (source) => {
      const [{ name }] = injectSecrets({ containers: [createContainer('a')], volumes: [] }, [licenceInjection]).volumes;
      const pod = injectSecrets({ containers: [createContainer('a')], volumes: [{ name, ...source }] }, [
        licenceInjection,
      ]);
      expect(pod.volumes).toEqual([
        { name, ...source },
        { name: `${name}-2`, secret: { secretName: 'licence' } },
      ]);
      expect(pod.containers[0].volumeMounts).toEqual([
        { name: `${name}-2`, mountPath: licenceInjection.path, readOnly: true },
      ]);
    },
  );

  test('a mount path that is in use is rejected after normalization', () => {
    const podWithMount = { containers: [createContainer('a', [{ name: 'data', mountPath: '/etc//licence/' }])] };
    expect(() => injectSecrets(podWithMount, [licenceInjection])).toThrow(
      'the container "a" already mounts the volume "data"',
    );
    const duplicateInjections = [licenceInjection, { ...licenceInjection, secretName: 'other' }];
    expect(() => injectSecrets({ containers: [createContainer('a')] }, duplicateInjections)).toThrow(
      '"other" cannot be mounted',
    );
  });

  test('more containers than the limit are rejected', () => {
    const containers = Array(257).fill(createContainer('a'));
    expect(() => injectSecrets({ containers }, [licenceInjection])).toThrow('257 containers, and the limit is 256');
  });
});

describe('a module', () => {
  const pod = { container: { image: 'a:1' }, initContainer: { image: 'b:1' } };
  const createAnnotatedModule = (spec, ...injections) => ({
    ...createDriverModule({}, spec),
    metadata: { name: 'gpu', annotations: { 'modfleet.io/inject-secret': JSON.stringify(injections) } },
  });
  const createExporterPolicy = (volumeMounts?) => {
    const labels = { app: 'exporter' };
    const spec = {
      initContainers: [createContainer('setup')],
      containers: [createContainer('exporter', volumeMounts)],
    };
    const workload = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } };
    const daemonSet = { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name: 'exporter' }, spec: workload };
    return buildPolicy('gpu', { companions: [daemonSet] });
  };
  const getIssues = (module, kind) => validateModule(module, { rules })[kind].map(formatIssue);

  test.each(['devicePlugin', 'dra'])('its %s and companions get the mounts, as a new revision', (plugin) => {
    const inputs = [createAnnotatedModule({ [plugin]: pod }, licenceInjection), createExporterPolicy()] as const;
    const inputsJson = JSON.stringify(inputs);
    const revision = Revision.fromModule(...inputs);
    const [pluginSpec, companion] = [revision.moduleSpec[plugin], revision.companions[0].spec.template.spec];
    expect([
      getMountedSecrets(pluginSpec, pluginSpec.container),
      getMountedSecrets(pluginSpec, pluginSpec.initContainer),
      getMountedSecrets(companion, companion.containers[0]),
      getMountedSecrets(companion, companion.initContainers[0]),
    ]).toEqual(Array(4).fill({ '/etc/licence': 'licence' }));
    expect(pluginSpec.container.volumeMounts).toHaveLength(1);
    expect(JSON.stringify(inputs)).toBe(inputsJson);
    expect(revision.id).not.toBe(
      Revision.fromModule(createDriverModule({}, { [plugin]: pod }), createExporterPolicy()).id,
    );
  });

  test('containers are selected by the names that KMM generates', () => {
    const { dra } = Revision.fromModule(
      createAnnotatedModule({ dra: pod }, { ...licenceInjection, containers: ['dra-init'] }),
    ).moduleSpec;
    expect([dra.container, getMountedSecrets(dra, dra.initContainer)]).toEqual([
      pod.container,
      { '/etc/licence': 'licence' },
    ]);
  });

  test('a conflict with a KMM mount is a module error, and with a companion mount a policy error', () => {
    const conflictingModule = createAnnotatedModule(
      { devicePlugin: pod },
      { ...licenceInjection, path: '/var/lib/kubelet/device-plugins' },
    );
    expect(getIssues(conflictingModule, 'errors')).toEqual([
      expect.stringMatching(/inject-secret.*"kubelet-device-plugins"/),
    ]);
    const policy = createExporterPolicy([{ name: 'data', mountPath: licenceInjection.path }]);
    policy.spec.companions[0].spec.template.spec.volumes = [{ name: 'data', emptyDir: {} }];
    expect(
      validatePolicy(policy, { rules, module: createAnnotatedModule({}, licenceInjection) }).errors.map(formatIssue),
    ).toEqual([expect.stringMatching(/^spec.companions: .*"exporter" already mounts/)]);
  });

  test('an annotation that matches no container is a warning', () => {
    expect(getIssues(createAnnotatedModule({}, licenceInjection), 'warnings')).toEqual([
      expect.stringContaining('has no effect'),
    ]);
    expect(
      getIssues(
        createAnnotatedModule({ devicePlugin: pod }, { ...licenceInjection, containers: ['plugin'] }),
        'warnings',
      ),
    ).toEqual([
      expect.stringContaining('no container is named "plugin" (there are: device-plugin, device-plugin-init)'),
    ]);
  });
});
