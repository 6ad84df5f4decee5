import { Option, type Command } from 'commander';
import { ServiceError } from '#fleet/service-error.js';
import {
  DEMO_FLAGS,
  getFlagName,
  getVariableName,
  isBooleanFlag,
  SERVE_FLAGS,
  type Flag,
  type FlagValues,
} from '#hub/config/flags.js';
import { UsageError } from './exit.js';

export function addServiceCommands(program: Command): void {
  addFlags(program.command('demo'), DEMO_FLAGS)
    .description('run the service on a simulated fleet')
    .action(async (values: FlagValues) => {
      const { parseDemoSettings } = await import('#service/config/settings.js');
      const settings = parseFlagValues(parseDemoSettings, values);
      await (await import('#service/demo.js')).runDemo(settings);
    });
  addFlags(program.command('serve'), SERVE_FLAGS)
    .description("run the service on the hub of KUBECONFIG or the pod's service account")
    .action(async (values: FlagValues) => {
      const { parseSettings } = await import('#service/config/settings.js');
      const settings = parseFlagValues(parseSettings, values);
      await (await import('#service/serve.js')).runServer(settings);
    });
}

function addFlags(command: Command, flags: Record<string, Flag>): Command {
  for (const [key, flag] of Object.entries(flags)) {
    const { description, defaultValue } = flag;
    const option = new Option(`${getFlagName(key)} ${isBooleanFlag(flag) ? '[true|false]' : '<value>'}`, description);
    if (isBooleanFlag(flag)) option.preset('true');
    if (defaultValue !== undefined) option.default(defaultValue, defaultValue);
    command.addOption(option.env(getVariableName(key, flag)));
  }
  return command;
}

/** Calls `parseValues`, and reports an invalid setting as a usage error (exit code 2). */
function parseFlagValues<T>(parseValues: (values: FlagValues) => T, values: FlagValues): T {
  try {
    return parseValues(values);
  } catch (error) {
    throw error instanceof ServiceError ? new UsageError(error.message) : error;
  }
}
