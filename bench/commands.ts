import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { REPOSITORY_ROOT } from '#test/repository.js';
import { BIN_PATH } from '#test/service.js';
import { runSequentially, measureMs, type BenchmarkOptions, type Measurement } from './measurement.js';
import type { ServedFleet } from './routes.js';

export const runNode = (args: string[], env = {}): Promise<{ stdout: string }> =>
  promisify(execFile)(process.execPath, args, { env, cwd: REPOSITORY_ROOT, maxBuffer: 2 ** 28 });

function listCommands({ editedModule, cluster }: ServedFleet): string[] {
  const module = editedModule.metadata.name;
  return [
    ...['modules', 'clusters', 'targets', 'problems', 'kernels', 'images'].map((kind) => `get ${kind}`),
    ...['get targets -o csv', `get nodes ${module}/${cluster}`, 'status', 'history', 'plan -f FILE'],
    ...[`describe module ${module}`, `describe cluster ${cluster}`, `describe target ${module}/${cluster}`],
    ...[`rollout status ${module}`, `rollout history ${module}`, `__complete describe cluster ${cluster.slice(0, -1)}`],
  ];
}

/** Process run time of the commands that any fleet serves, and of `extraCommands`. */
export function benchmarkCommands(
  fleet: ServedFleet,
  { repeatCount, logProgress }: BenchmarkOptions,
  extraCommands: string[],
): Promise<Measurement[]> {
  logProgress('Commands');
  return measureCommands(fleet, [...listCommands(fleet), ...extraCommands], repeatCount);
}

/**
 * Each repeat runs all `commands` in order, so a command can revert an earlier one. `REPEAT` in a command is the number
 * of the repeat, from 1.
 */
export async function measureCommands(
  fleet: ServedFleet,
  commands: string[],
  repeatCount: number,
): Promise<Measurement[]> {
  const env = { MODFLEET_SERVER: fleet.url, MODFLEET_TOKEN: fleet.token };
  await using directory = await mkdtempDisposable(join(tmpdir(), 'modfleet-bench-'));
  const manifestPath = join(directory.path, 'edit.json');
  await writeFile(manifestPath, JSON.stringify(fleet.editedModule));
  const runs = await runSequentially(repeatCount, (repeatIndex) =>
    runSequentially(commands.length, (index) => {
      const values: Record<string, string> = { FILE: manifestPath, REPEAT: String(repeatIndex + 1) };
      const args = commands[index]!.split(' ').map((arg) => values[arg] ?? arg);
      return measureMs(async () => assert((await runNode([BIN_PATH, ...args], env)).stdout, commands[index]));
    }),
  );
  return commands.map((command, index) => ({
    name: `\`modfleet ${command}\``,
    unit: 'ms',
    product: runs.map((run) => run[index]!),
  }));
}

/** Process run time of the offline commands. Baseline: `node -e 0`. */
export function benchmarkStartup({ repeatCount }: BenchmarkOptions): Promise<Measurement[]> {
  const commands = ['--help', 'completion bash', 'validate examples/device-plugin.yaml'];
  return runSequentially(commands.length, async (index) => {
    const product = await runSequentially(5 * repeatCount, () =>
      measureMs(() => runNode([BIN_PATH, ...commands[index]!.split(' ')])),
    );
    const baseline = await runSequentially(5 * repeatCount, () => measureMs(() => runNode(['-e', '0'])));
    return {
      name: `\`modfleet ${commands[index]!.split(' ')[0]}\``,
      unit: 'ms',
      product,
      baseline,
      goal: { max: 4 },
    };
  });
}
