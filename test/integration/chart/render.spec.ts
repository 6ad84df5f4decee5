import { X509Certificate } from 'node:crypto';
import { getVariableName, SERVE_FLAGS } from '#hub/config/flags.js';
import { parseSettings } from '#hub/config/settings.js';
import { CHART_DIRECTORY, ALL_OPTIONS, runHelm, renderChart } from '#test/chart.js';
import { describeWithTools } from '#test/tools.js';

const renderObjects = (values?, flags?) => renderChart({ namespace: 'fleet', values }, flags);
const findByKind = (objects, kind) => objects.find((object) => object.kind === kind);
const getPodSpec = (objects) => findByKind(objects, 'Deployment').spec.template.spec;

/** Parses the pod's environment as the service does, and asserts that every MODFLEET_ variable is a known setting. */
function parsePodSettings(objects) {
  const keys = new Map(Object.entries(SERVE_FLAGS).map(([key, setting]) => [getVariableName(key, setting), key]));
  const variables = getPodSpec(objects).containers[0].env.filter(({ name }) => name.startsWith('MODFLEET_'));
  expect(variables.filter(({ name }) => !keys.has(name))).toEqual([]);
  return parseSettings(Object.fromEntries(variables.map(({ name, value }) => [keys.get(name), value])));
}

describeWithTools(['helm'], 'the rendered chart', () => {
  test.each([{}, ALL_OPTIONS])('passes helm lint (%#)', async (values) => {
    await expect(runHelm(['lint', '--strict', CHART_DIRECTORY], values)).resolves.toEqual(expect.any(String));
  });

  test('with no values, runs one replica on a volume, with the Recreate strategy', async () => {
    const objects = await renderObjects();
    expect(findByKind(objects, 'Deployment').spec).toMatchObject({ replicas: 1, strategy: { type: 'Recreate' } });
    expect(findByKind(objects, 'PersistentVolumeClaim')).toBeDefined();
    expect(findByKind(objects, 'PodDisruptionBudget')).toBeUndefined();
    expect(parsePodSettings(objects)).toMatchObject({
      host: '0.0.0.0',
      port: 8080,
      auth: 'kubernetes',
      plainHttp: false,
    });
  });

  test.each([
    [{ image: { repository: 'r/modfleet', tag: '2' } }, 'r/modfleet:2', undefined],
    [{ image: { repository: 'r/modfleet', tag: '2' }, agent: null }, 'r/modfleet:2', undefined],
    [{ agent: { image: 'mirror/modfleet:2', pullSecrets: ['a', 'b'] } }, 'mirror/modfleet:2', ['a', 'b']],
    [{ agent: { enabled: false, image: 'mirror/modfleet:2' } }, undefined, undefined],
  ])("passes the agent's image and pull Secrets for %j", async (values, ...expected) => {
    const { agentImage, agentPullSecrets } = parsePodSettings(await renderObjects(values));
    expect([agentImage, agentPullSecrets]).toEqual(expected);
  });

  test('with a database, runs several replicas under a disruption budget', async () => {
    const objects = await renderObjects({ replicas: 2, database: { secretName: 'db' } });
    expect(findByKind(objects, 'Deployment').spec).toMatchObject({ replicas: 2, strategy: { type: 'RollingUpdate' } });
    expect(findByKind(objects, 'PersistentVolumeClaim')).toBeUndefined();
    expect(findByKind(objects, 'PodDisruptionBudget').spec.maxUnavailable).toBe(1);
    expect(getPodSpec(objects).containers[0].env).toContainEqual({
      name: 'DATABASE_URL',
      valueFrom: { secretKeyRef: { name: 'db', key: 'DATABASE_URL' } },
    });
  });

  test('passes every option to the service, with each file in a mounted volume', async () => {
    const objects = await renderObjects(ALL_OPTIONS);
    const settings = parsePodSettings(objects);
    expect(settings).toMatchObject({
      host: '::',
      namespace: 'fleet',
      hub: 'east',
      showAllHubs: true,
      progressGrace: 90_000,
      historyRetention: 7 * 86_400_000,
      historyMaxSize: 2 * 2 ** 30,
      logLevel: 'debug',
      imageCheck: 'kmm',
      registryProxy: ALL_OPTIONS.registry.proxy,
      registryMirrors: ['a.example.com/vendor=mirror.example.com/a', 'b.example.com=mirror.example.com/b'],
      registryPullSecret: 'site',
      clusterProxyUrl: ALL_OPTIONS.clusterProxy.url,
      clusterProxySecret: 'reader',
      prometheusUrl: ALL_OPTIONS.prometheus.url,
      prometheusTokenFile: '/etc/modfleet/prometheus-token/token',
      ...ALL_OPTIONS.rules,
    });
    const { volumes, containers } = getPodSpec(objects);
    const getConfigMapName = (file) => {
      const mount = containers[0].volumeMounts.find(({ mountPath }) => `${mountPath}/ca.crt` === file);
      return volumes.find(({ name }) => name === mount.name).configMap.name;
    };
    expect(
      [settings.registryCaFile, settings.clusterProxyCaFile, settings.prometheusCaFile].map(getConfigMapName),
    ).toEqual(['registry-ca', 'proxy-ca', 'thanos-ca']);
    expect(volumes).toContainEqual({ name: 'prometheus-token', secret: { secretName: 'thanos' } });
  });

  test('disables features by boolean values, including an `off` that YAML parsed as false', async () => {
    const values = { imageCheck: false, installCrd: false, webhook: { enabled: false }, tls: { plainHttp: true } };
    const objects = await renderObjects(values);
    expect(objects.filter(({ kind }) => /Webhook|Secret/.test(kind))).toEqual([]);
    expect(parsePodSettings(objects)).toMatchObject({
      imageCheck: 'off',
      installCrd: false,
      plainHttp: true,
      webhookCertDir: undefined,
    });

    const objectsWithoutInjection = await renderObjects({ webhook: { secretInjection: false } });
    expect(JSON.stringify(objectsWithoutInjection)).not.toContain('inject-secrets');
    expect(parsePodSettings(objectsWithoutInjection).secretInjection).toBe(false);
  });

  test.each([
    ['100Mi', 100 * 2 ** 20],
    ['105M', 105e6],
    ['104.8576M', 100 * 2 ** 20],
    ['102400Ki', 100 * 2 ** 20],
    ['0.09765625Gi', 100 * 2 ** 20],
    ['104857600000m', 100 * 2 ** 20],
    ['0.15Gi', 161_061_273.6],
    ['+.5Ti', 2 ** 39],
    ['1E', 1e18],
    ['2E8', 200e6],
    [104_857_600, 100 * 2 ** 20],
    ['', undefined],
    [null, undefined],
  ])('the chart and the service accept historyMaxSize %j', async (historyMaxSize, expectedBytes) => {
    expect(parsePodSettings(await renderObjects({ historyMaxSize })).historyMaxSize).toBe(expectedBytes);
  });

  test('disables service links, which would set MODFLEET_ variables', async () => {
    expect(getPodSpec(await renderObjects()).enableServiceLinks).toBe(false);
  });

  test('sets no fsGroup on OpenShift', async () => {
    expect(getPodSpec(await renderObjects()).securityContext.fsGroup).toBe(1000);
    expect(
      getPodSpec(await renderObjects({}, ['--api-versions=security.openshift.io/v1'])).securityContext.fsGroup,
    ).toBeUndefined();
  });

  test('mounts the Secret that it requests from cert-manager or OpenShift, and requests CA injection', async () => {
    const getTlsSecretName = (objects) =>
      getPodSpec(objects).volumes.find(({ name }) => name === 'tls').secret.secretName;
    const getWebhookAnnotations = (objects) =>
      findByKind(objects, 'ValidatingWebhookConfiguration').metadata.annotations;

    const certManagerObjects = await renderObjects({ tls: { provider: 'cert-manager' } });
    const { metadata, spec } = findByKind(certManagerObjects, 'Certificate');
    expect(spec.secretName).toBe(getTlsSecretName(certManagerObjects));
    const getIssuerSpec = ({ issuerRef }) =>
      certManagerObjects.find(({ kind, metadata }) => kind === 'Issuer' && metadata.name === issuerRef.name).spec;
    const caSpec = certManagerObjects.find(
      (object) => object.spec?.secretName === getIssuerSpec(spec).ca.secretName,
    ).spec;
    expect(caSpec).toMatchObject({ isCA: true, privateKey: { rotationPolicy: 'Never' } });
    expect(getIssuerSpec(caSpec)).toEqual({ selfSigned: {} });
    expect(spec.dnsNames).toContain('modfleet.fleet.svc');
    expect(getWebhookAnnotations(certManagerObjects)).toEqual({
      'cert-manager.io/inject-ca-from': `fleet/${metadata.name}`,
    });

    const openshiftObjects = await renderObjects({ tls: { provider: 'openshift' } });
    expect(findByKind(openshiftObjects, 'Service').metadata.annotations).toEqual({
      'service.beta.openshift.io/serving-cert-secret-name': getTlsSecretName(openshiftObjects),
    });
    expect(getWebhookAnnotations(openshiftObjects)).toEqual({ 'service.beta.openshift.io/inject-cabundle': 'true' });
  });

  test.each(['helm', 'cert-manager', 'openshift'])(
    'with %s, the webhooks reach an unready pod, by a DNS name in its certificate',
    async (provider) => {
      const objects = await renderObjects({ tls: { provider } });
      const findByName = (kind, name) =>
        objects.find((candidate) => candidate.kind === kind && candidate.metadata.name === name);
      const { volumes, containers } = getPodSpec(objects);
      const mount = containers[0].volumeMounts.find(
        (candidate) => candidate.mountPath === parsePodSettings(objects).webhookCertDir,
      );
      const { secretName } = volumes.find(({ name }) => name === mount.name).secret;
      const requestsSecret = ({ metadata }) =>
        metadata.annotations?.['service.beta.openshift.io/serving-cert-secret-name'] === secretName;
      const hosts = {
        helm: () =>
          new X509Certificate(atob(findByName('Secret', secretName).data['tls.crt'])).subjectAltName.split(/, |:/),
        'cert-manager': () => objects.find(({ spec }) => spec?.secretName === secretName).spec.dnsNames,
        openshift: () => objects.filter(requestsSecret).map(({ metadata }) => `${metadata.name}.fleet.svc`),
      }[provider]();
      for (const kind of ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration']) {
        const { name, port } = findByKind(objects, kind).webhooks[0].clientConfig.service;
        expect(findByName('Service', name).spec).toMatchObject({ publishNotReadyAddresses: true, ports: [{ port }] });
        expect(hosts).toContain(`${name}.fleet.svc`);
      }
    },
  );

  test.each([
    ['includes an unready pod with the embedded database', {}, true],
    ['excludes the unready pods of a rolling update', { database: { secretName: 'db' } }, undefined],
  ])('the REST Service %s', async (_, values, expectedValue) => {
    const objects = await renderObjects(values);
    const { spec } = objects.find(({ kind, metadata }) => kind === 'Service' && metadata.name === 'modfleet');
    expect(spec.publishNotReadyAddresses).toBe(expectedValue);
  });

  test('does not contain the ManagedClusterModule CRD', async () => {
    const crds = (await renderObjects(ALL_OPTIONS, ['--include-crds'])).filter(
      ({ kind }) => kind === 'CustomResourceDefinition',
    );
    expect(crds.map(({ metadata }) => metadata.name)).toEqual([
      'maintenancewindows.modfleet.io',
      'modulepolicies.modfleet.io',
      'sessions.modfleet.io',
    ]);
  });

  test.each([
    ['kubeconfigSignIn=false', { kubeconfigSignIn: false }, []],
    ['Kubernetes 1.29', {}, ['--kube-version=1.29.0']],
  ])('with %s, has no Session CRD, and no role allows the service proxy', async (_, values, flags) => {
    const objects = await renderObjects(values, flags);
    expect(objects.filter(({ metadata }) => metadata.name === 'sessions.modfleet.io')).toEqual([]);
    expect(JSON.stringify(objects)).not.toContain('services/proxy');
  });

  // A schema error is matched by its key only, because Helm's wording differs between versions.
  test.each([
    [{ replicas: 2 }, 'The embedded database supports one replica'],
    [{ ingress: { enabled: true } }, 'Set ingress.host'],
    [{ replica: 2 }, 'replica'],
    [{ database: { secret: 'db' } }, 'secret'],
    [{ mode: 'watch' }, 'mode'],
    [{ hub: 'East Coast' }, 'hub'],
    [{ logLevel: 'trace' }, 'logLevel'],
    [{ progressGrace: '10 minutes' }, 'progressGrace'],
    [{ tls: { provider: 'vault' } }, 'provider'],
    [{ clusterProxy: { url: 'http://proxy.example.com' } }, 'url'],
    [{ registry: { mirrors: { 'a.example.com': 'https://b.example.com' } } }, 'mirrors'],
    [{ prometheus: { url: 'http://thanos.example.com', useServiceAccountToken: true } }, 'requires an https://'],
    [{ webhook: { port: 8080 } }, 'port'],
    ...['99Mi', '104M', '0.09Gi', '102399Ki', '500m', '1e8', '-1Gi', '6GB', '1e9Ki', 104_857_599, 0].map(
      (historyMaxSize) => [{ historyMaxSize }, 'historyMaxSize must be empty or a quantity of at least 100Mi'],
    ),
  ])('rejects %j', async (values, cause) => {
    await expect(renderObjects(values)).rejects.toMatchObject({ stderr: expect.stringContaining(cause) });
  });
});
