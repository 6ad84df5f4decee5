import type { Command, Option } from 'commander';
import type { Cluster, Module, Target } from '#contract/fleet.js';
import type { Kernel } from '#contract/reports.js';
import { HEALTH_REASONS, HEALTH_STATES } from '#fleet/health/health.js';
import type { ConnectionOptions } from './connection.js';
import { printLines } from './output.js';
import { RestClient, type Query } from './rest.js';

/** Each script passes the words up to the cursor to `modfleet __complete`, and falls back to file names. */
const COMPLETION_SCRIPTS = {
  bash: `_modfleet() {
  local IFS=$'\\n'
  COMPREPLY=($(modfleet __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _modfleet modfleet`,
  zsh: `#compdef modfleet
_modfleet() {
  local -a candidates
  candidates=(\${(f)"$(modfleet __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#candidates )); then compadd -a candidates; else _files; fi
}
compdef _modfleet modfleet`,
  fish: `function __modfleet_complete
  set -l word (commandline -ct)
  set -l candidates (modfleet __complete -- (commandline -opc)[2..] "$word" 2>/dev/null)
  if set -q candidates[1]; printf '%s\\n' $candidates; else; __fish_complete_path "$word"; end
end
complete -c modfleet -f -a '(__modfleet_complete)'`,
};

const LOOKUP_TIMEOUT_MS = 2000;
/** Matches words that the shell does not expand. */
const SHELL_SAFE_WORD = /^[\w./+-]+$/;

export function printCompletionScript(shell: keyof typeof COMPLETION_SCRIPTS): void {
  printLines([COMPLETION_SCRIPTS[shell]]);
}

/** Prints the completions of the last element of `words`. */
export async function printCandidates(program: Command, words: string[]): Promise<void> {
  // Bash splits `--for=applied` into three words.
  const prefix = words.at(-1)!.replace(/^=$/, '');
  const precedingWords = words.slice(0, -1).filter((word) => word !== '=');
  const candidates = await listCandidates(program, precedingWords, prefix).catch(() => []);
  printLines(candidates.filter((word) => word.startsWith(prefix) && SHELL_SAFE_WORD.test(word)));
}

async function listCandidates(command: Command, precedingWords: string[], prefix: string): Promise<readonly string[]> {
  const help = command.createHelp();
  const subcommand = command.commands.find((childCommand) => childCommand.name() === precedingWords[0]);
  if (subcommand) return listCandidates(subcommand, precedingWords.slice(1), prefix);
  if (prefix.startsWith('-')) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  if (command.commands.length > 0) return help.visibleCommands(command).map((childCommand) => childCommand.name());
  const option = findOptionWithValue(command, precedingWords.at(-1));
  // Its value is a problem's ID, whereas the kind `problem` is followed by a module's name.
  if (option?.name() === 'problem') return [];
  const { operands } = command.parseOptions(option ? precedingWords.slice(0, -1) : precedingWords);
  const expectedParameter = option ?? command.registeredArguments[operands.length];
  return (
    expectedParameter?.argChoices ??
    listNames(command, expectedParameter?.name() === 'name' ? operands[0] : expectedParameter?.name(), prefix)
  );
}

function findOptionWithValue(command: Command, word: string | undefined): Option | undefined {
  return command.options.find(
    ({ required, short, long }) => required && word !== undefined && [short, long].includes(word),
  );
}

/** Returns the possible values of `kind`. Resource names are fetched from the service. */
async function listNames(command: Command, kind = '', prefix: string): Promise<readonly string[]> {
  if (kind === 'state') return HEALTH_STATES;
  if (kind === 'reason') return HEALTH_REASONS;
  if (!command.options.some(({ long }) => long === '--server')) return [];
  const client = new RestClient(resolveConnection(command), AbortSignal.timeout(LOOKUP_TIMEOUT_MS));
  const fetchNames = async <T>(path: string, query: Query, getName: (item: T) => string): Promise<string[]> =>
    (await client.list<T>([path], query, 1000)).items.map(getName);
  const [module, clusterPrefix] = prefix.split('/');
  if (kind.startsWith('cluster'))
    return fetchNames<Cluster>('clusters', { search: prefix || undefined }, ({ name }) => name);
  if (kind.startsWith('kernel')) return fetchNames<Kernel>('kernels', {}, ({ kernel }) => kernel);
  if (!/^(module|target|node|problem)/.test(kind)) return [];
  if (clusterPrefix === undefined) return fetchNames<Module>('modules', {}, ({ name }) => name);
  return fetchNames<Target>(
    'targets',
    { module, search: clusterPrefix || undefined },
    ({ cluster }) => `${module}/${cluster}`,
  );
}

/** Applies environment variables, which Commander reads only for the command that it runs. */
function resolveConnection(command: Command): ConnectionOptions {
  const values = command.options.map((option) => {
    const name = option.attributeName();
    const isFromCli = command.getOptionValueSource(name) === 'cli';
    return [name, (!isFromCli && process.env[option.envVar ?? '']) || command.getOptionValue(name)] as const;
  });
  return Object.fromEntries(values);
}
