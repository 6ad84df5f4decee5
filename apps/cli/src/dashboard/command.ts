import { InvalidArgumentError, type Command } from 'commander';
import { createLazyAction } from '../client/command-builders.js';
import { addConnectionOptions } from '../client/connection.js';

export function addDashboardCommand(program: Command): void {
  addConnectionOptions(program.command('dashboard').description('open the dashboard in a browser, signed in'))
    .option('--port <port>', 'the loopback port to listen on; 0 for any free port', parsePort, 0)
    .option('--no-open', 'print the URL without opening a browser')
    .action(createLazyAction(async () => (await import('./dashboard.js')).runDashboard));
}

function parsePort(value: string): number {
  if (!/^\d+$/.test(value) || Number(value) > 65_535)
    throw new InvalidArgumentError('Expected an integer from 0 to 65535.');
  return Number(value);
}
