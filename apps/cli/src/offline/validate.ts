import { formatCount, formatList } from '#fleet/text.js';
import type { ValidationRules } from '#fleet/validation/report.js';
import { UsageError } from '../exit.js';
import { writeOutput } from '../stdout.js';
import { getDisplayName } from './files.js';
import { formatIssues, formatResult, type ObjectReport, toObjectReport } from './report.js';
import { readManifests } from './read.js';
import { validateManifests } from './validation.js';

export interface ValidateOptions extends ValidationRules {
  previous?: string;
  output: 'text' | 'json';
}

/** Returns the exit code. */
export async function runValidate(files: string[], options: ValidateOptions): Promise<number> {
  const manifests = await readManifests(files);
  const previousManifests = await readManifests(options.previous === undefined ? [] : [options.previous]);
  const reports = (await validateManifests(manifests, previousManifests, options)).map(toObjectReport);
  if (reports.every(({ result }) => result === 'skipped')) throw createNoObjectsError(files, reports);
  const isValid = reports.every(({ result }) => result !== 'invalid');
  writeOutput(
    `${options.output === 'json' ? JSON.stringify({ valid: isValid, objects: reports }, null, 2) : formatReports(reports)}\n`,
  );
  return isValid ? 0 : 1;
}

function formatReports(reports: ObjectReport[]): string {
  const countIssues = (issueField: 'faults' | 'warnings'): number =>
    reports.reduce((sum, report) => sum + report[issueField].length, 0);
  const objectCount = formatCount(reports.filter(({ result }) => result !== 'skipped').length, 'object');
  return [
    ...reports.flatMap((report) => [formatResult(report), ...formatIssues(report)]),
    `Checked ${objectCount}: ${formatCount(countIssues('faults'), 'error')}, ${formatCount(countIssues('warnings'), 'warning')}.`,
  ].join('\n');
}

function createNoObjectsError(files: string[], skippedReports: ObjectReport[]): UsageError {
  const kinds = formatList([...new Set(skippedReports.map(({ kind }) => kind).filter(Boolean))]);
  return new UsageError(
    `found no ManagedClusterModule, Module, ModulePolicy, MaintenanceWindow or StatefulSet in ${formatList(files.map(getDisplayName))}${kinds && `, only ${kinds}`}.`,
  );
}
