import assert from 'node:assert/strict';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { createDriverModule } from '#test/fleet.js';
import { buildPod, REJECTED_STATUS } from '#test/pods.js';
import { BIN_PATH } from '#test/service.js';
import { runNode } from './commands.js';
import { runSequentially, measureMs, type BenchmarkOptions, type Measurement } from './measurement.js';

const buildArray = <T>(length: number, buildItem: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => buildItem(index));

const buildMapping = (index: number): { regexp: string; containerImage: string } => ({
  regexp: String.raw`^5\.14\.0-${index}\.`,
  containerImage: `registry.example.com/acme:${index}`,
});

const INPUTS = [
  // The kernel matches only the last mapping.
  ...['validate', 'render -k 5.14.0-0.1.el9.x86_64 --'].map((command) => ({
    command,
    itemName: 'mappings',
    itemCount: 50,
    buildText: (itemCount: number) =>
      dump(createDriverModule({ kernelMappings: buildArray(itemCount, buildMapping).reverse() })),
  })),
  {
    command: 'validate',
    itemName: 'modules',
    itemCount: 300,
    buildText: (itemCount: number) =>
      buildArray(itemCount, (index) => dump(createDriverModule({}, {}, `m${index}`))).join('---\n'),
  },
  {
    command: 'diagnose -f',
    itemName: 'pods',
    itemCount: 5000,
    buildText: (itemCount: number) =>
      JSON.stringify({
        kind: 'List',
        items: buildArray(itemCount, (index) => buildPod(REJECTED_STATUS, { second: index })),
      }),
  },
];

/** Measures each command that reads files on an input, and on one 10 times as large. */
export async function benchmarkFileCommands({ repeatCount }: BenchmarkOptions): Promise<Measurement[]> {
  const directory = await mkdtemp(join(tmpdir(), 'modfleet-bench-'));
  const inputPath = join(directory, 'input');
  return runSequentially(INPUTS.length, async (index): Promise<Measurement> => {
    const { command, itemName, itemCount, buildText } = INPUTS[index]!;
    const runCommand = async (): Promise<void> =>
      assert((await runNode([BIN_PATH, ...command.split(' '), inputPath])).stdout);
    const measureInputSize = (count: number): Promise<number[]> =>
      writeFile(inputPath, buildText(count)).then(() => runSequentially(repeatCount, () => measureMs(runCommand)));
    const name = `\`modfleet ${command}\`, ${10 * itemCount} ${itemName} (baseline: ${itemCount})`;
    return {
      name,
      unit: 'ms',
      product: await measureInputSize(10 * itemCount),
      baseline: await measureInputSize(itemCount),
      goal: { max: 10 },
    };
  }).finally(() => rm(directory, { recursive: true }));
}
