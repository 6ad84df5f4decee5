import type { DiagnosisResponse } from '#fleet/diagnosis/diagnosis.js';
import type { ClientOptions } from '../client/options.js';
import { serializeOutput, isStructuredOutput, printLines } from '../client/output.js';
import { RestClient } from '../client/rest.js';
import { printNote, sanitizeForTerminal } from '../client/terminal.js';
import { UsageError } from '../exit.js';
import { diagnoseFile, type PodFilter } from './pod-file.js';
import { formatDiagnosis } from './view.js';

export interface DiagnoseOptions extends ClientOptions, PodFilter {
  filename?: string;
}

/** `targetNames` is `[module, cluster]`, or empty with `--filename`. */
export async function runDiagnose(targetNames: string[], options: DiagnoseOptions): Promise<void> {
  const { filename, module, companion } = options;
  if (filename === undefined ? targetNames.length !== 2 || targetNames.includes('') : targetNames.length > 0)
    throw new UsageError('expected either MODULE CLUSTER, or -f with the output of kubectl get pods -o json');
  if (module !== undefined && filename === undefined) throw new UsageError('--module requires -f');
  if (companion && module === undefined) throw new UsageError('--companion requires --module');
  if (filename !== undefined) return printDiagnosis({ diagnosis: await diagnoseFile(filename, options) }, options);
  const client = new RestClient(options);
  return printDiagnosis(
    await client.get<DiagnosisResponse>(['targets', ...targetNames, 'diagnosis'], { hub: options.hub }),
    options,
  );
}

async function printDiagnosis(response: Partial<DiagnosisResponse>, options: ClientOptions): Promise<void> {
  if (isStructuredOutput(options)) return printLines([await serializeOutput(response, options)]);
  if (response.diagnosis) return printLines(formatDiagnosis(sanitizeForTerminal(response.diagnosis)));
  printNote('modfleet has no cluster-proxy to reach the pods. Run this with access to the cluster:');
  printLines([sanitizeForTerminal(response.command ?? '')]);
}
