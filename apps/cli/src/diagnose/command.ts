import { type Command, Option } from 'commander';
import { addClientCommand, createOutputOption } from '../client/command-builders.js';
import type { DiagnoseOptions } from './diagnose.js';

export function addDiagnoseCommand(program: Command): void {
  const createOfflineOption = (flags: string, description: string): Option =>
    new Option(flags, description).helpGroup('Offline:');
  addClientCommand(program, 'diagnose', "diagnose a module's pod failures on one cluster")
    .argument('[module]', "the module's name, or MODULE/CLUSTER")
    .argument('[cluster]', "the cluster's name")
    .addOption(
      createOfflineOption('-f, --filename <file>', 'the output of kubectl get pods -o json or -o yaml; - reads stdin'),
    )
    .addOption(createOfflineOption('-m, --module <name>', 'filter pods by module'))
    .addOption(createOfflineOption('--companion <name...>', 'with --module, include the pods of these workloads'))
    .addOption(createOutputOption())
    .action(async (module: string | undefined, cluster: string | undefined, options: DiagnoseOptions) => {
      const { runDiagnose } = await import('./diagnose.js');
      await runDiagnose([...(module?.split('/') ?? []), ...(cluster === undefined ? [] : [cluster])], options);
    });
}
