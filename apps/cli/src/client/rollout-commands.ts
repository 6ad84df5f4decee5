import { Option, type Command } from 'commander';
import { isClusterAction } from '#fleet/rollout/report.js';
import { addClientCommand, createLazyAction, createOutputOption, createWatchOption } from './command-builders.js';

const ROLLOUT_ACTION_HELP = {
  pause: 'pause the rollout: no further cluster is updated',
  resume: 'resume a paused rollout',
  approve: 'approve the pending wave, or with --removals the pending removals',
  retry: 'restart the rollout of a failed revision',
  undo: 'roll the updated clusters back to the previous stable revision',
  skip: 'exclude one cluster and its failure from the rollout',
  promote: 'deliver the revision to one cluster now, regardless of its windows and its wave',
};

export function addRolloutCommands(program: Command): void {
  const rolloutCommand = program.command('rollout').description('inspect or control the rollout of a module');
  const addSubcommand = (name: string, description: string): Command =>
    addClientCommand(rolloutCommand, name, description).argument('<module>', "the module's name");
  addSubcommand('status', "show the rollout's phase, waves and available actions")
    .addOption(createOutputOption())
    .addOption(createWatchOption())
    .action(createLazyAction(async () => (await import('./rollout.js')).runRolloutStatus));
  addSubcommand('history', "list the module's revisions and operator actions")
    .addOption(createOutputOption('wide', 'csv'))
    .action(createLazyAction(async () => (await import('./revisions.js')).runRolloutHistory));
  addSubcommand('diff', 'show the difference between two revisions')
    .argument('[from]', 'a revision; by default the one before the latest')
    .argument('[to]', 'a revision; by default the latest')
    .addOption(createOutputOption())
    .action(createLazyAction(async () => (await import('./revisions.js')).runRolloutDiff));
  addSubcommand('accept', "accept a cluster's node loss, which ends its NodesLost finding")
    .requiredOption('--cluster <name>', 'the cluster that lost nodes')
    .action(createLazyAction(async () => (await import('./rollout.js')).runRolloutAccept));
  for (const [name, description] of Object.entries(ROLLOUT_ACTION_HELP)) {
    const actionCommand = addSubcommand(name, description)
      .option('--revision <revision>', "fail unless this is the rollout's current revision")
      .action(createLazyAction(async () => (await import('./rollout.js')).runRolloutAction));
    if (isClusterAction(name)) actionCommand.requiredOption('--cluster <name>', `the cluster to ${name}`);
    if (name === 'undo')
      actionCommand.option('--to-revision <revision>', 'return every cluster to this earlier stable revision');
    if (name !== 'approve') continue;
    actionCommand.option('--wave <name>', 'fail unless this wave is awaiting approval');
    actionCommand.addOption(
      new Option(
        '--removals <id>',
        'approve the pending removals with this ID, as printed by rollout status',
      ).conflicts('wave'),
    );
  }
}
