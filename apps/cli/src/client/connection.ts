import { Option, type Command } from 'commander';

export interface ConnectionOptions {
  kubeconfig?: string;
  context?: string;
  server?: string;
  token?: string;
  certificateAuthority?: string;
}

const DIRECT_OPTIONS = ['server', 'token', 'certificateAuthority'];

/** Adds the flags that are parsed into `ConnectionOptions`. */
export function addConnectionOptions(command: Command): Command {
  const options = [
    new Option('--kubeconfig <file>', "the hub's kubeconfig (default: KUBECONFIG or ~/.kube/config)"),
    new Option('--context <name>', "the hub's context in the kubeconfig"),
    new Option('-s, --server <url>', "the service's URL, to connect without a kubeconfig").env('MODFLEET_SERVER'),
    new Option('--token <token>', 'for --server, a bearer token that the hub accepts').env('MODFLEET_TOKEN'),
    new Option('--certificate-authority <file>', "for --server, the CA of the service's certificate").env(
      'MODFLEET_CERTIFICATE_AUTHORITY',
    ),
  ];
  for (const option of options) command.addOption(option.helpGroup('Connection:'));
  return command.hook('preAction', rejectConflictingFlags);
}

/** Replaces Commander's `conflicts`, which also rejects an environment variable that a flag should override. */
function rejectConflictingFlags(command: Command): void {
  const isFlagSet = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
  if (['kubeconfig', 'context'].some(isFlagSet) && DIRECT_OPTIONS.some(isFlagSet)) {
    command.error('error: --kubeconfig and --context cannot be used with --server, --token or --certificate-authority');
  }
}
