import { Option, type Command } from 'commander';
import { addClientCommand, createOutputOption, createLazyAction } from './command-builders.js';

export function addSilenceCommands(program: Command): void {
  const silenceCommand = program.command('silence').description('exclude known faults from alerts for a limited time');
  addClientCommand(silenceCommand, 'add', 'silence a module, a cluster, or one module on one cluster')
    .option('-m, --module <name>', 'the module to silence; default: every module')
    .option('-c, --cluster <name>', 'the cluster to silence; default: every cluster')
    .requiredOption('--comment <text>', 'the reason for the silence')
    .option('--duration <duration>', 'the duration of the silence, such as 8h or 7d')
    .addOption(new Option('--expires-at <time>', 'the expiry time, such as 2027-01-02T10:00:00Z').conflicts('duration'))
    .addOption(createOutputOption())
    .action(createLazyAction(async () => (await import('./silence.js')).runSilenceAdd));
  addClientCommand(silenceCommand, 'list', 'list the active silences, newest first')
    .option('-m, --module <name>', 'filter by a module that the silence can match')
    .option('-c, --cluster <name>', 'filter by a cluster that the silence can match')
    .option('--all', 'include expired and removed silences')
    .option('--no-headers', 'omit the header row')
    .addOption(createOutputOption('wide', 'csv'))
    .action(createLazyAction(async () => (await import('./silence.js')).runSilenceList));
  addClientCommand(silenceCommand, 'remove', 'end a silence before it expires')
    .argument('<id>', 'the ID, as printed by silence list')
    .addOption(createOutputOption())
    .action(createLazyAction(async () => (await import('./silence.js')).runSilenceRemove));
}
