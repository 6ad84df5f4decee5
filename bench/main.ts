import { cpus, totalmem } from 'node:os';
import { Command, Option } from 'commander';
import { benchmarkAgent } from './agent.js';
import { benchmarkConcurrentPlans } from './concurrent-plans.js';
import { benchmarkDemoFleet } from './demo-fleet.js';
import { benchmarkFanOut } from './fan-out.js';
import { benchmarkFileCommands } from './file-commands.js';
import { benchmarkManyImages, benchmarkManyKernels, benchmarkManyModules } from './fleet-shapes.js';
import { benchmarkHugeFleet } from './huge-fleet.js';
import { benchmarkIngest } from './ingest.js';
import { benchmarkIdleCost } from './idle-cost.js';
import { benchmarkStartup } from './commands.js';
import { benchmarkLargeFleet } from './large-fleet.js';
import type { BenchmarkOptions, Measurement } from './measurement.js';
import { benchmarkPeer } from './peer.js';
import { formatTable } from './report.js';
import { benchmarkRollout } from './rollout.js';
import { benchmarkStorePruning } from './store/pruning.js';
import { benchmarkStoreReads } from './store/reads.js';
import { benchmarkStoreReplay } from './store/replay.js';
import { benchmarkWindows } from './windows.js';

const SUITES: Record<string, (options: BenchmarkOptions) => Promise<Measurement[]>> = {
  'start-up': benchmarkStartup,
  growth: benchmarkFileCommands,
  'fan-out': benchmarkFanOut,
  'large-fleet': benchmarkLargeFleet,
  demo: benchmarkDemoFleet,
  peer: benchmarkPeer,
  ingest: benchmarkIngest,
  'many-modules': benchmarkManyModules,
  'many-kernels': benchmarkManyKernels,
  'many-images': benchmarkManyImages,
  'huge-fleet': benchmarkHugeFleet,
  plans: benchmarkConcurrentPlans,
  rollout: benchmarkRollout,
  windows: benchmarkWindows,
  idle: benchmarkIdleCost,
  agent: benchmarkAgent,
  history: benchmarkStoreReads,
  pruning: benchmarkStorePruning,
  'ten-hubs': benchmarkStoreReplay,
};

const flags = new Command('bench')
  .description('Measures each workload and its baseline on the built product, and prints Markdown.')
  .option('--clusters <number>', 'clusters in the large fleet', Number, 3500)
  .option('--modules <number>', 'modules in the large fleet, at least 2', Number, 10)
  .option('--repeats <number>', 'repeats of each measurement', Number, 3)
  .option('--seed <number>', 'seed for generated labels and states', Number, 1)
  .addOption(new Option('--only <suites...>', 'suites to run (default: all)').choices(Object.keys(SUITES)))
  .parse()
  .opts<Record<'clusters' | 'modules' | 'repeats' | 'seed', number> & { only?: string[] }>();

// Go's default. With the tests' setting, the API server would need over 20 GiB for the large fleet.
process.env.GOGC = '100';

const logProgress = (text: string): void => console.error(`${process.uptime().toFixed(0).padStart(5)} s  ${text}`);

const options: BenchmarkOptions = {
  clusterCount: flags.clusters,
  moduleCount: flags.modules,
  repeatCount: flags.repeats,
  seed: flags.seed,
  logProgress,
};

console.log(`${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const name of flags.only ?? Object.keys(SUITES)) {
  console.log(`\n## ${name}\n\n${formatTable(await SUITES[name]!(options))}`);
}
