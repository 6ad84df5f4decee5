import { Argument, type Command } from 'commander';
import { createLazyAction } from './command-builders.js';

export function addCompletionCommands(program: Command): void {
  program
    .command('completion')
    .description('print a script for shell completion')
    .addArgument(new Argument('<shell>', 'the shell to generate the script for').choices(['bash', 'zsh', 'fish']))
    .action(createLazyAction(async () => (await import('./completion.js')).printCompletionScript));
  program
    .command('__complete', { hidden: true })
    .argument('<words...>')
    .action(async (words: string[]) => (await import('./completion.js')).printCandidates(program, words));
}
