import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { getFreePort } from '#test/free-port.js';
import { runCliSync } from '#test/run-cli.js';

const directory = mkdtempSync(join(tmpdir(), 'modfleet-start-'));
const [kubeconfig, invalidFile] = ['kubeconfig', 'invalid'].map((name) => join(directory, name));

beforeAll(async () => {
  const config = {
    'current-context': 'hub',
    contexts: [{ name: 'hub', context: { cluster: 'hub', user: 'hub' } }],
    clusters: [{ name: 'hub', cluster: { server: `https://127.0.0.1:${await getFreePort()}` } }],
    users: [{ name: 'hub', user: { token: 'hunter2' } }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  writeFileSync(invalidFile, 'users: [{ user: { token: hunter2: [ }');
});
afterAll(() => rmSync(directory, { recursive: true }));

test.each([
  ['an invalid kubeconfig', { KUBECONFIG: invalidFile }, 1, 'kubectl config view'],
  ['a directory as a CA file', { MODFLEET_REGISTRY_CA_FILE: directory }, 1, 'Set MODFLEET_REGISTRY_CA_FILE'],
  ['a CA file without a certificate', { MODFLEET_CLUSTER_PROXY_CA_FILE: invalidFile }, 1, 'PEM certificates'],
  ['an invalid escape in a password', { MODFLEET_REGISTRY_PROXY: 'http://a:hunter2%@127.0.0.1' }, 2, 'percent-encoded'],
])('%s fails the startup with a one-line error that contains no secret', (_, env, status, expectedMessage) => {
  const cliResult = runCliSync(['serve'], '', {
    KUBECONFIG: kubeconfig,
    MODFLEET_DATA_DIR: join(invalidFile, 'data'),
    ...env,
  });
  expect(cliResult).toEqual({ status, stdout: '', stderr: expect.stringContaining(expectedMessage) });
  expect(cliResult.stderr).toMatch(/^error: (?!.*hunter2).*\n$/);
});
