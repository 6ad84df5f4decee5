import { Option, type Command } from 'commander';
import { addConnectionOptions } from './connection.js';

/**
 * Returns an action that calls `importAction` when the command runs. Commander passes the arguments, then the options.
 */
export const createLazyAction =
  <Args extends unknown[]>(importAction: () => Promise<(...args: Args) => Promise<void> | void>) =>
  async (...args: Args): Promise<void> =>
    (await importAction())(...args);

export function addClientCommand(parentCommand: Command, name: string, description: string): Command {
  const hub = new Option('--hub <name>', 'the hub to query, if several share the database').helpGroup('Connection:');
  return addConnectionOptions(parentCommand.command(name).description(description)).addOption(hub);
}

export const createOutputOption = (...extraFormats: string[]): Option =>
  new Option('-o, --output <format>', 'output format').choices([...extraFormats, 'json', 'yaml']);
export const createWatchOption = (): Option =>
  new Option('-w, --watch', 'watch for changes after printing the current state');
