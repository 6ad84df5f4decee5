import { Command } from 'commander';
import manifest from '#package' with { type: 'json' };
import { addAgentCommand } from './agent-command.js';
import { addClientCommands } from './client/commands.js';
import { addCompletionCommands } from './client/completion-commands.js';
import { addRolloutCommands } from './client/rollout-commands.js';
import { addSilenceCommands } from './client/silence-commands.js';
import { addDashboardCommand } from './dashboard/command.js';
import { addDiagnoseCommand } from './diagnose/command.js';
import { reportError, reportIncompleteCommand } from './exit.js';
import { addOfflineCommands } from './offline/commands.js';
import { IS_KUBECTL_PLUGIN } from './plugin.js';
import { addServiceCommands } from './service-commands.js';
import { exitOnWriteError, writeOutput } from './stdout.js';

// Each command imports its implementation lazily, to keep startup fast.
const program = new Command(IS_KUBECTL_PLUGIN ? 'kubectl modfleet' : 'modfleet')
  .description(manifest.description)
  .version(manifest.version)
  .configureOutput({ writeOut: writeOutput })
  .exitOverride();
addServiceCommands(program.commandsGroup('Run the service:'));
addAgentCommand(program);
addOfflineCommands(program.commandsGroup('Process manifest files:'));
addClientCommands(program.commandsGroup('Query the service:'));
addRolloutCommands(program);
addSilenceCommands(program);
addDiagnoseCommand(program);
addDashboardCommand(program);
addCompletionCommands(program.commandsGroup('Other:').helpCommand('help [command]', 'describe a command'));
// Omit the arguments from the command list, so that it fits the terminal width.
program.configureHelp({ subcommandTerm: (command) => command.name() });

process.stdout.on('error', exitOnWriteError);

// The bundle is CommonJS, which has no top-level await. Without this, a promise that never settles would exit with 0.
process.once('beforeExit', reportIncompleteCommand);
program
  .parseAsync()
  .finally(() => process.off('beforeExit', reportIncompleteCommand))
  .catch((error: unknown) => {
    process.exitCode = reportError(error);
  });
