import { chmodSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Page } from '#contract/common.js';
import type { Target } from '#contract/fleet.js';
import type { StateSeries, Transition } from '#contract/reports.js';
import type { DiagnosisResponse } from '#fleet/diagnosis/diagnosis.js';
import { HEALTH_STATES } from '#fleet/health/health.js';
import { createPostRequest } from '#test/api.js';
import { REPOSITORY_ROOT } from '#test/repository.js';
import { CliProcess } from '#test/cli-process.js';
import { waitUntil } from '#test/wait-until.js';
import { Service } from '#test/service.js';

describe('the demo', () => {
  const homeDirectory = mkdtempSync(join(tmpdir(), 'modfleet-demo-test-'));
  let demo: Service;
  beforeAll(async () => {
    // Under root, PostgreSQL runs as another user.
    chmodSync(homeDirectory, 0o755);
    const serveSettings = {
      KUBECONFIG: join(homeDirectory, 'missing'),
      DATABASE_URL: 'invalid',
      MODFLEET_DATA_DIR: join(homeDirectory, 'data'),
      MODFLEET_MODE: 'observe',
    };
    const env = { HOME: homeDirectory, TMPDIR: homeDirectory, ...serveSettings };
    demo = await new Service(['demo', '--port', '0', '--clusters', '80'], env).waitUntilListening();
  });
  afterAll(async () => {
    await demo?.stop();
    rmSync(homeDirectory, { recursive: true });
  });

  const waitForResponse = (path: string, expected: object): Promise<void> =>
    waitUntil(async () => expect(await demo.get(path)).toMatchObject(expected), 100_000);

  test('uses a short grace period and the simulated image check', async () => {
    await waitForResponse('/targets/gpu/ai-007', { state: 'Failed', reason: 'ModuleMissing' });
    await waitForResponse('/targets/gpu/ai-005', { state: 'Degraded', reason: 'KernelUnmapped' });
    await waitForResponse('/targets/nic/edge-008', { state: 'Blocked', reason: 'ImageMissing' });
  });

  test.each([
    ['gpu/ai-003', { reason: 'SMTAlignmentError', pods: 1200, nodes: 3 }],
    ['gpu/ai-004', { reason: 'ModprobeFailed', nodes: 2 }],
    ['gpu/ai-006', { reason: 'ImagePullFailed', nodes: 1 }],
    ['vgpu/ai-013', { reason: 'SecretAwaited', message: expect.stringContaining('Secret licence') }],
    ['fpga/core-005', { reason: 'Unschedulable', pods: 1 }],
  ])('the diagnosis of %s has one finding', async (target, finding) => {
    const { diagnosis } = await demo.get<DiagnosisResponse>(`/targets/${target}/diagnosis`);
    expect(diagnosis!.findings).toMatchObject([finding]);
  });

  const runCli = (args: string | string[]) => new CliProcess(demo.url, args).exitPromise;

  test('a node loss blocks wait until rollout accept ends it', async () => {
    const images = [{ component: 'moduleLoader', nodes: 1 }];
    await waitForResponse('/targets/rdma/core-010', {
      state: 'Degraded',
      reason: 'NodesLost',
      evidence: 'Nodes',
      images,
    });
    expect((await runCli('wait rdma --timeout 0s')).stderr).toContain('Degraded (NodesLost) on core-010');
    expect((await runCli('rollout accept rdma --cluster core-010')).stdout).toContain('with 1 node remaining');
    expect((await runCli('wait rdma --timeout 20s')).stdout).toContain('rdma is healthy');
    expect((await runCli('rollout accept rdma --cluster core-010')).stderr).toContain('has no node loss to accept');
  });

  test('wait excludes a silenced target only with --ignore-silenced', async () => {
    await waitForResponse('/targets/vgpu/ai-013', { state: 'Degraded' });
    expect((await runCli('wait vgpu --ignore-silenced --timeout 0s')).stderr).toContain('on ai-013');
    const addResult = await runCli('silence add -m vgpu -c ai-013 --duration 1h --comment licence -o json');
    const { id } = JSON.parse(addResult.stdout);
    expect((await runCli('wait vgpu --ignore-silenced --timeout 20s')).stdout).toMatch(
      /vgpu is healthy.*1 silenced target excluded/,
    );
    expect((await runCli('wait vgpu --timeout 0s')).stderr).toContain('on ai-013');
    await runCli('silence add -m vgpu --duration 1h --comment all');
    expect((await runCli('wait vgpu --ignore-silenced --timeout 0s')).stderr).toContain('Every target is silenced');
    expect((await runCli(`silence remove ${id}`)).stdout).toContain('vgpu on ai-013: removed by anonymous');
  });

  test('the demo has a silence, and accepts the example', async () => {
    const exampleJson = readFileSync(join(REPOSITORY_ROOT, 'examples/silences/known-fault.json'), 'utf8');
    expect((await fetch(`${demo.url}/api/v1/silences`, createPostRequest(exampleJson))).status).toBe(201);
    await waitForResponse('/targets/nic/edge-007', { reason: 'NoKernelMapping', silencedUntil: expect.any(String) });
    const rows = (await runCli('silence list')).rows.map((cells) => cells.slice(1, 4).join(' '));
    expect(rows).toEqual(expect.arrayContaining(['gpu ai-004 Active', 'nic edge-007 Active']));
    expect(rows.join()).not.toContain('Removed');
  });

  test('the simulated history is consistent, and has an incident that was active an hour ago', async () => {
    const expectedRow = ['fec', 'edge-010', 'Degraded', 'NodesUnavailable'];
    expect((await runCli('status --at 1h')).rows.map((cells) => cells.slice(0, 4))).toContainEqual(expectedRow);
    await waitForResponse('/targets/fec/edge-010', { state: 'Healthy' });

    const from = new Date(Date.now() - 170 * 60_000).toISOString();
    const { points, gaps } = await demo.get<StateSeries>(`/history/states?from=${from}&points=18`);
    expect(gaps).toEqual([]);
    for (const { at, states } of points.slice(0, -1)) {
      const { items, stale } = await demo.get<Page<Target>>(`/targets?at=${at}&limit=1000`);
      const counts = HEALTH_STATES.map((state) => [state, items.filter((target) => target.state === state).length]);
      expect([stale, Object.fromEntries(counts)]).toEqual([false, states]);
      expect(items.filter(({ since }) => since > at)).toEqual([]);
      const filteredPage = await demo.get<Page<Target>>(`/targets?at=${at}&limit=1000&state=${HEALTH_STATES}`);
      expect(filteredPage.items).toEqual(items);
    }
    const { items } = await demo.get<Page<Transition>>('/history?module=fec&cluster=edge-010');
    expect(items.map(({ from }) => from)).toEqual([...items.slice(1).map(({ to }) => to), null]);
    expect(items.filter(({ afterGap }) => afterGap)).toEqual([]);
  });

  test('the commands in the README and the plan in docs/demo.md succeed', async () => {
    const commands = readFileSync(join(REPOSITORY_ROOT, 'README.md'), 'utf8').match(/(?<=^npx modfleet ).*?(?= +#)/gm);
    const cliResults = await Promise.all(commands.map(runCli));
    expect(cliResults.map(({ code, stdout }) => `${code} ${stdout}`)).toEqual([
      expect.stringMatching(/^0 .*Problems/s),
      expect.stringMatching(/^0 .*ai-007/s),
      expect.stringMatching(/^0 .*gpu +No mapping covers it/s),
    ]);
    const { code, stdout } = await runCli(['plan', '-f', join(REPOSITORY_ROOT, 'examples/demo/gpu.yaml')]);
    expect(`${code} ${stdout}`).toMatch(/^0 .*gained +0\s+changed +[1-9].*lost +0.*gpu:2\.6\.0/s);
  });

  test('it logs no error, ignores the settings of `serve`, and removes its temporary files', async () => {
    expect(await demo.stop('SIGINT')).toBe(0);
    expect(demo.output.filter((line) => line.startsWith('{'))).toEqual([]);
    expect(readdirSync(homeDirectory)).toEqual([]);
  });
});
