import { Argument, InvalidArgumentError, Option, type Command } from 'commander';
import { MODULE_COMPONENTS } from '#fleet/model/module.js';
import { addClientCommand, createLazyAction, createOutputOption, createWatchOption } from './command-builders.js';
import { KINDS } from './options.js';

const TIME_HELP = 'a time such as 2027-01-02T10:00:00Z, or an age such as 1h';

export function addClientCommands(program: Command): void {
  addStatusCommand(program);
  addGetCommand(program);
  addDescribeCommand(program);
  addHistoryCommand(program);
  addPlanCommand(program);
  addPreflightCommand(program);
  addWaitCommand(program);
}

/** Joins the values of a repeated flag with commas. */
const appendValue = (value: string, previousValue?: string): string =>
  previousValue ? `${previousValue},${value}` : value;

const createSelectorOption = (): Option =>
  new Option(
    '-l, --selector <selector>',
    "a label selector on the clusters, such as 'ring in (canary,early)'",
  ).argParser(appendValue);

/** Accepts the singular and the plural, as kubectl does. */
function createKindArgument(choices: readonly string[]): Argument {
  const toSingular = (word: string): string => word.toLowerCase().replace(/s$/, '');
  return new Argument('<kind>', 'the resource kind').choices(choices).argParser((value) => {
    const choice = choices.find((name) => toSingular(name) === toSingular(value));
    if (!choice) throw new InvalidArgumentError(`Allowed choices are ${choices.join(', ')}.`);
    return choice;
  });
}

function addStatusCommand(program: Command): void {
  addClientCommand(program, 'status', "show the fleet's health and the causes of its problems")
    .argument('[module]', 'filter by module')
    .option('--at <time>', `show the historical state at ${TIME_HELP}`)
    .addOption(createOutputOption())
    .addOption(createWatchOption())
    .action(createLazyAction(async () => (await import('./status.js')).runStatus));
}

function addGetCommand(program: Command): void {
  addClientCommand(program, 'get', `list ${KINDS.join(', ')}`)
    .addArgument(createKindArgument(KINDS))
    .argument(
      '[name]',
      'one item; for targets MODULE or MODULE/CLUSTER, for nodes MODULE/CLUSTER, for problems a module, for images part of a name',
    )
    .option('-m, --module <name>', 'filter by module')
    .option('-c, --cluster <name>', 'filter by cluster')
    .option('--state <states>', 'filter by states, such as Failed,Degraded', appendValue)
    .option('--reason <reasons>', 'filter by reasons, such as KernelUnmapped', appendValue)
    .option('--problem <id>', 'list the targets of a problem; get problems -o wide shows the IDs')
    .option('--subject <text>', "filter targets by a problem's subject")
    .addOption(new Option('--component <name>', "filter targets by a problem's component").choices(MODULE_COMPONENTS))
    .option('--image <text>', 'filter targets, nodes or images by part of the name of an image that runs')
    .option('--revision <revision>', 'filter targets, nodes or images by the revision that is applied')
    .option('--kernel <version>', 'filter clusters by kernel; get kernels also accepts a kernel that no cluster runs')
    .addOption(createSelectorOption())
    .addOption(
      new Option('--silenced <boolean>', 'filter targets by whether a silence matches').choices(['true', 'false']),
    )
    .option('--search <text>', 'filter clusters by a substring of the name')
    .option('--at <time>', `show the historical state of targets, nodes or images at ${TIME_HELP}`)
    .option('--no-headers', 'omit the header row')
    .addOption(createOutputOption('wide', 'csv'))
    .addOption(createWatchOption())
    .action(createLazyAction(async () => (await import('./get.js')).runGet));
}

function addDescribeCommand(program: Command): void {
  addClientCommand(program, 'describe', 'show the details of a module, cluster or target')
    .addArgument(createKindArgument(['module', 'cluster', 'target']))
    .argument('<name>', 'the resource name; for a target, MODULE/CLUSTER')
    .argument('[cluster]', "the target's cluster, if <name> is only the module")
    .action(createLazyAction(async () => (await import('./describe.js')).runDescribe));
}

function addHistoryCommand(program: Command): void {
  addClientCommand(program, 'history', 'list state transitions, oldest first')
    .argument('[module]', 'filter by MODULE or MODULE/CLUSTER')
    .option('-m, --module <name>', 'filter by module')
    .option('-c, --cluster <name>', 'filter by cluster')
    .option('--state <states>', 'filter by the new state', appendValue)
    .option('--since <time>', TIME_HELP)
    .option('--until <time>', 'a time or an age, as for --since')
    .option('--limit <count>', 'the number of most recent transitions to show; 0 for all (default: 50)')
    .addOption(createOutputOption('wide', 'csv'))
    .addOption(createWatchOption())
    .action(createLazyAction(async () => (await import('./history.js')).runHistory));
}

function addPlanCommand(program: Command): void {
  addClientCommand(program, 'plan', 'preview the effect of applying a module, as a dry run')
    .requiredOption(
      '-f, --filename <file...>',
      'files or directories with modules and any changed policies, or - for stdin',
    )
    .option('--detailed-exitcode', 'exit with 0 for no change, 1 if invalid, 3 for changes and 4 for removals')
    .addOption(createOutputOption('wide', 'markdown'))
    .action(createLazyAction(async () => (await import('./plan.js')).runPlan));
}

function addPreflightCommand(program: Command): void {
  addClientCommand(program, 'preflight', 'check that every module has a driver image for a new kernel')
    .requiredOption('--kernel <version>', 'the kernel that the clusters will upgrade to')
    .addOption(createSelectorOption())
    .option('--allow-unchecked', 'pass a module whose image check is turned off')
    .addOption(createOutputOption())
    .action(createLazyAction(async () => (await import('./preflight.js')).runPreflight));
}

function addWaitCommand(program: Command): void {
  addClientCommand(program, 'wait', "wait until a module's latest spec is healthy on every selected cluster")
    .argument('<module>', "the module's name")
    .addOption(
      new Option('--for <condition>', 'the condition to wait for; applied ignores health')
        .choices(['healthy', 'applied'])
        .default('healthy'),
    )
    .addOption(createSelectorOption())
    .option('--ignore-silenced', 'exclude the targets that a silence matches')
    .option('--timeout <duration>', 'the maximum time to wait; 0 checks once', '10m')
    .action(createLazyAction(async () => (await import('./wait.js')).runWait));
}
