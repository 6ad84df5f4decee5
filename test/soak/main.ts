import assert, { AssertionError } from 'node:assert';
import { Command, Option } from 'commander';
import { SoakEnvironment } from './environment.js';
import { CLOCK_STEP_MINUTES } from './faults.js';
import { KERNEL_RETENTION_MINUTES } from './model.js';
import { AGENT_MUTATIONS, SERVICE_MUTATIONS } from './mutations.js';
import { listCoveredCases } from './rollouts/coverage.js';
import { RECOVERY_TIMEOUT_MS, SoakRun } from './soak-run.js';

/** The checks do not model the expiry of kernel mappings or removals. The margin is for two clock steps and the last round. */
const MAX_MINUTES = KERNEL_RETENTION_MINUTES - 2 * CLOCK_STEP_MINUTES - 5;

interface SoakFlags extends Record<'minutes' | 'seed' | 'clusters' | 'modules' | 'timeout', number> {
  faults: boolean;
  keepGoing?: boolean;
  mutation?: string;
}

const flags = new Command('soak')
  .description('Runs two replicas under random edits and injected faults, and checks invariants after each round.')
  .option('--minutes <number>', `no round starts after this duration, at most ${MAX_MINUTES}`, Number, 30)
  .option('--seed <number>', 'seed for the edits and the faults', Number, 1)
  .option('--clusters <number>', 'number of clusters with random statuses', Number, 100)
  .option('--modules <number>', 'number of modules on those clusters', Number, 6)
  .option('--timeout <seconds>', 'convergence timeout of each round', Number, RECOVERY_TIMEOUT_MS / 1000)
  .option('--no-faults', 'make only the edits')
  .option('--keep-going', 'continue after a violation of a safety invariant')
  .addOption(
    new Option('--mutation <name>', 'inject a defect that the checks must detect').choices(
      Object.keys({ ...SERVICE_MUTATIONS, ...AGENT_MUTATIONS }),
    ),
  )
  .parse()
  .opts<SoakFlags>();

assert(flags.minutes <= MAX_MINUTES, `--minutes must be at most ${MAX_MINUTES}, received ${flags.minutes}`);

AGENT_MUTATIONS[flags.mutation ?? '']?.();
const deadline = Date.now() + flags.minutes * 60_000;
const environment = await SoakEnvironment.start(flags.mutation);
const run = new SoakRun(environment, {
  seed: flags.seed,
  clusterCount: flags.clusters,
  moduleCount: flags.modules,
  hasFaults: flags.faults,
  convergenceTimeoutMs: flags.timeout * 1000,
});
try {
  await reportViolations(await run.start());
  do {
    if (process.exitCode && !flags.keepGoing) break;
    await reportViolations(await run.runRound());
  } while (Date.now() < deadline);
  await reportViolations(run.statistics.findViolations());
  if (!process.exitCode || flags.keepGoing)
    console.log(run.statistics.formatSummary(listCoveredCases(environment.history.checkedEvents)));
  if (!process.exitCode) console.log('No violation.');
} catch (error) {
  if (!(error instanceof AssertionError)) throw error;
  for (const { output } of environment.replicas) console.error(output.slice(-15).join('\n'), '\n');
  await reportViolations([error.message]);
} finally {
  await run.stop();
  await environment.stop();
}

/** Prints each message to standard output, and its target's events and status to standard error. */
async function reportViolations(messages: string[]): Promise<void> {
  for (const message of messages) {
    const [target, module, cluster] = /([\w-]+)\/((?:edge|site)-\d+)/.exec(message) ?? [];
    if (target) {
      console.error(environment.history.formatTargetEvents(module!, cluster!));
      console.error(JSON.stringify(await environment.longLivedReplica.get(`/targets/${target}`).catch(String)));
    }
    console.log(`Violation, with seed ${flags.seed}: ${message}`);
    process.exitCode = 1;
  }
}
