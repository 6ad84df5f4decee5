import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { dump } from 'js-yaml';
import { KubeconfigError, findKubeconfigs } from '#kube/client/kubeconfig-paths.js';
import { loadKubeconfig } from '#kube/client/kubeconfig.js';
import { buildKubeconfig } from '#test/scripted-api.js';
import { Service } from '#test/service.js';

const directory = mkdtempSync(join(tmpdir(), 'modfleet-kubeconfig-'));
afterAll(() => rmSync(directory, { recursive: true }));

let fileCount = 0;
function writeKubeconfig(content: object | string): string {
  const path = join(directory, `config-${++fileCount}`);
  writeFileSync(path, typeof content === 'string' ? content : dump(content));
  return path;
}

const CLUSTER = { server: 'https://hub.invalid:6443' };
const USER = { token: 'hunter2' };
const VALID_KUBECONFIG = buildKubeconfig(CLUSTER, USER);

test.each<[string, object | string, string]>([
  ['an empty file', '', 'has no current context'],
  ['invalid YAML', 'users: [{ token: hunter2', 'cannot be read'],
  ['no current context', { ...VALID_KUBECONFIG, 'current-context': '' }, 'kubectl config use-context'],
  ['an unknown context', { ...VALID_KUBECONFIG, 'current-context': 'other' }, 'kubectl config use-context'],
  ['no user', { ...VALID_KUBECONFIG, users: [] }, 'has no user'],
  ['a server without a scheme', buildKubeconfig({ server: 'hub.invalid:6443' }, USER), 'https://HOST:PORT'],
  ['plain HTTP', buildKubeconfig({ server: 'http://hub.invalid' }, USER), 'without TLS'],
  ['an invalid proxy-url', buildKubeconfig({ ...CLUSTER, 'proxy-url': 'no url' }, USER), 'proxy-url'],
  [
    'a proxy-url without a scheme',
    buildKubeconfig({ ...CLUSTER, 'proxy-url': 'proxy.invalid:3128' }, USER),
    'proxy-url',
  ],
  [
    'a missing CA file',
    buildKubeconfig({ ...CLUSTER, 'certificate-authority': 'ca.crt' }, USER),
    join(directory, 'ca.crt'),
  ],
  ['a missing key file', buildKubeconfig(CLUSTER, { 'client-key': 'user.key' }), 'user.key, which does not exist'],
])('%s is rejected with a one-line message that contains no token', (_, content, expectedMessage) => {
  const path = writeKubeconfig(content);
  const loadInvalidFile = () => loadKubeconfig([path]);
  expect(loadInvalidFile).toThrow(KubeconfigError);
  for (const expectedText of [path, expectedMessage]) expect(loadInvalidFile).toThrow(expectedText);
  expect(loadInvalidFile).not.toThrow(/hunter2|\n/);
});

test('a missing file and a directory are rejected', () => {
  expect(() => loadKubeconfig([join(directory, 'missing')])).toThrow('does not exist: set KUBECONFIG');
  expect(() => loadKubeconfig([directory])).toThrow('cannot be read');
});

test('a BOM, comments and CRLF do not affect the result', () => {
  const crlfPath = writeKubeconfig(`\uFEFF# The hub\n${dump(VALID_KUBECONFIG)}`.replaceAll('\n', '\r\n'));
  expect(loadKubeconfig([crlfPath]).exportConfig()).toBe(
    loadKubeconfig([writeKubeconfig(VALID_KUBECONFIG)]).exportConfig(),
  );
});

test('merging skips missing and empty files, and the first file that defines a name takes precedence', () => {
  const clusterOnlyPath = writeKubeconfig({
    clusters: [{ name: 'test', cluster: { server: 'https://first.invalid' } }],
  });
  const config = loadKubeconfig(
    findKubeconfigs(
      [join(directory, 'missing'), '', writeKubeconfig(''), clusterOnlyPath, writeKubeconfig(VALID_KUBECONFIG)].join(
        delimiter,
      ),
    ),
  );
  expect(config.getCurrentCluster()!.server).toBe('https://first.invalid');
  expect(config.getCurrentUser()!.token).toBe('hunter2');
});

test('without a kubeconfig, `serve` exits with the remediation', async () => {
  const service = new Service(['serve', '--port', '0'], { HOME: directory });
  expect(await service.exitPromise).toBeGreaterThan(0);
  expect(service.output).toEqual([expect.stringContaining("No kubeconfig was found: set KUBECONFIG to the cluster's")]);
});
