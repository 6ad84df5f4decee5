import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { MODULES, WORKS } from '#fleet/model/names.js';
import { DatabaseServer } from '#hub/dependencies/database-server.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster, buildModule, buildNamespace, buildPolicy } from '#simulator/objects.js';
import { buildWorkStatus } from '#simulator/work-status.js';
import { startApp, type TestApp } from '#test/app.js';
import { CliProcess } from '#test/cli-process.js';
import { EL9_NEXT, UBUNTU } from '#test/fleet.js';
import { startPostgres, type TestPostgres } from '#test/postgres.js';
import { REPOSITORY_ROOT } from '#test/repository.js';
import { BIN_PATH } from '#test/service.js';
import { waitUntil } from '#test/wait-until.js';

const CLUSTERS = ['c1', 'c2', 'c3', 'c4', 'c5'];
const buildGpuModule = (options = {}) => buildModule('gpu', { regexp: 'el9', ...options });

const hub = new MemoryHub();
let postgres: TestPostgres;
let service: TestApp;

const runCli = (args: string, ...manifests: object[]) =>
  new CliProcess(service.url, args, {}, manifests.map((manifest) => dump(manifest)).join('---\n')).exitPromise;

// `gpu` is Healthy on the canary c1, and lacks a node on every other cluster.
beforeAll(async () => {
  postgres = await startPostgres();
  await hub.create(NAMESPACES, buildNamespace('kube-system'));
  for (const name of CLUSTERS)
    await addCluster(hub, buildCluster(name, { labels: { ring: name === 'c1' ? 'canary' : 'late' } }));
  const checkImage = async ({ image }) =>
    image.includes('unpushed') ? { status: 'missing', message: '``` <b>@all</b>\n# unknown' } : { status: 'exists' };
  const images = { mode: 'registry', registry: { mirrors: {} }, probe: { checkImage } };
  service = await startApp({ api: hub, images, database: new DatabaseServer(await postgres.createDatabase()) });
  await hub.apply(MODULES, buildGpuModule());
  for (const namespace of CLUSTERS) {
    const work = await waitUntil(
      async () => (await hub.get(WORKS, { name: 'gpu', namespace })) ?? Promise.reject(new Error('No work')),
    );
    const counts = { moduleLoader: { matching: 2, desired: 2, available: namespace === 'c1' ? 2 : 1 } };
    await hub.patch(WORKS, work.metadata, { status: buildWorkStatus(work, { counts }) }, { subresource: 'status' });
  }
  await waitUntil(async () => {
    const module = await (await fetch(`${service.url}/api/v1/modules/gpu`)).json();
    expect(module).toMatchObject({ stale: false, states: { Healthy: 1, Degraded: 4 } });
  });
});
afterAll(async () => {
  await service?.stop();
  await postgres?.close();
});

describe('plan', () => {
  const imageEdit = buildGpuModule({ image: 'registry.example.com/gpu:v2' });
  const removingEdit = buildGpuModule({ selector: { ring: 'late' } });
  test.each([
    ['no change', 0, [buildGpuModule()]],
    ['an invalid module beside a removal', 1, [removingEdit, buildModule('bad', { regexp: '(' })]],
    ['no module', 2, []],
    ['a change', 3, [imageEdit]],
    ['a revision that is blocked on every cluster', 3, [buildGpuModule({ regexp: 'none' })]],
    ['a removal beside a change', 4, [buildModule('nic'), removingEdit]],
  ])('--detailed-exitcode for %s is %d', async (_, code, manifests) => {
    expect(await runCli('plan -f - --detailed-exitcode', ...manifests)).toMatchObject({ code });
  });

  test.each([
    ['a change', 0, imageEdit],
    ['a removal', 1, removingEdit],
  ])('the pull request script of docs/pipelines.md, for %s, exits with %d', async (_, expectedCode, manifest) => {
    const manualText = readFileSync(join(REPOSITORY_ROOT, 'docs/pipelines.md'), 'utf8');
    const script = `modfleet() { "${process.execPath}" "${BIN_PATH}" "$@"; }\n${/^modfleet validate.*?^esac/ms.exec(manualText)[0]}`;
    using directory = mkdtempDisposableSync(join(tmpdir(), 'pipeline-'));
    mkdirSync(join(directory.path, 'modules'));
    writeFileSync(join(directory.path, 'modules/gpu.yaml'), dump(manifest));
    const options = { cwd: directory.path, env: { MODFLEET_SERVER: service.url } };
    const code = await new Promise((resolve) =>
      execFile('/bin/sh', ['-ec', script], options, (error) => resolve(error?.code ?? 0)),
    );
    expect(code).toBe(expectedCode);
    expect(readFileSync(join(directory.path, 'plan.md'), 'utf8')).toContain('### `gpu` would have revision');
  });

  test('-o wide names every cluster, and a change exits with 0 by default', async () => {
    const policy = buildPolicy('gpu', { rollout: { waves: [{ name: 'canary', size: 1 }] } });
    const { code, rows } = await runCli('plan -f - -o wide', imageEdit, policy);
    expect(code).toBe(0);
    expect(rows).toContainEqual(['reloading', '5', CLUSTERS.join(', ')]);
    expect(rows).toContainEqual([expect.stringMatching(/^update to \w{8} \(v2\)$/), '1', 'c1']);
  });

  test("-o markdown keeps a registry's text inside a code span", async () => {
    const { stdout } = await runCli(
      'plan -f - -o markdown',
      buildGpuModule({ image: 'registry.example.com/gpu:unpushed' }),
    );
    const lines = stdout.split('\n');
    const clusters = '5 clusters: `c1`, `c2`, `c3`, `c4`, `c5`';
    expect(lines[0]).toMatch(/^### `gpu` would have revision `\w{8} \(unpushed\)`$/);
    expect(lines).toEqual(
      expect.arrayContaining([
        "Up to 10 nodes would unload or reload the driver, on 5 clusters. With no container.version, all of a cluster's nodes reload at once.",
        `- changed, ${clusters}`,
        `- ImageMissing, \`\`\`\` \`\`\` <b>@all</b> # unknown \`\`\`\`, on ${clusters}`,
        '```diff',
      ]),
    );
  });
});

test.each([
  [`--kernel ${EL9_NEXT} -l ring=late`, 0, 'on 4 clusters'],
  [`--kernel ${UBUNTU}`, 1, 'NoKernelMapping'],
  [`--kernel ${UBUNTU} -o json`, 1, '"ready": false'],
  [`--kernel ${EL9_NEXT} -l ring=typo`, 1, 'No cluster matches'],
  ['--kernel 5.14/x', 2, 'must be a kernel version'],
  [`--kernel ${EL9_NEXT} -l ring=(`, 2, 'not a valid label selector'],
])('preflight %s exits with %d', async (args, expectedCode, text) => {
  const { code, stdout, stderr } = await runCli(`preflight ${args}`);
  expect([code, stdout + stderr]).toEqual([expectedCode, expect.stringContaining(text)]);
});

test.each([
  ['-l ring=canary', 0, 'Up to date on 1 of 1 cluster'],
  ['-l ring=late', 1, 'on c2'],
  ['-l ring=late --for applied', 0, 'Applied on 4 of 4'],
  ['-l ring=typo', 1, 'no cluster that matches ring=typo'],
  ['-l ring=(', 2, 'not a valid label selector'],
])('wait %s exits with %d', async (args, expectedCode, text) => {
  const { code, stdout, stderr } = await runCli(`wait gpu --timeout 0 ${args}`);
  expect([code, stdout + stderr]).toEqual([expectedCode, expect.stringContaining(text)]);
});
