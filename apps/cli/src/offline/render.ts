import { serializeYaml } from '#contract/manifest/serialize.js';
import { toKernelSet } from '#fleet/model/cluster.js';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { DELIVERED_AT_ANNOTATION, MODULES, POLICY_ANNOTATION } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { type Rendering, Revision } from '#fleet/plan/revision.js';
import { buildAccessModesAnnotation } from '#fleet/plan/work-claims.js';
import { buildWork, type DesiredWork } from '#fleet/plan/desired-work.js';
import { ServiceError } from '#fleet/service-error.js';
import { formatList } from '#fleet/text.js';
import type { ValidationRules } from '#fleet/validation/report.js';
import { UsageError } from '../exit.js';
import { writeOutput } from '../stdout.js';
import { getDisplayName } from './files.js';
import { formatIssues, toObjectReport } from './report.js';
import { readManifests } from './read.js';
import { validateManifests, type ValidationResult } from './validation.js';

export interface RenderOptions extends ValidationRules {
  kernel?: string[];
  cluster: string;
  output: 'yaml' | 'json';
}

/** Returns the exit code. Only ManifestWorks go to standard output, so that it can be piped. */
export async function runRender(files: string[], options: RenderOptions): Promise<number> {
  const results = await validateManifests(await readManifests(files), [], options);
  const modules = results.filter(({ manifest }) => manifest.knownKind === MODULES.kind);
  if (modules.length === 0)
    throw new UsageError(`found no ${MODULES.kind} to render in ${formatList(files.map(getDisplayName))}.`);
  const reports = results.map(toObjectReport);
  for (const line of reports.flatMap(formatIssues)) console.error(line);
  if (reports.some(({ result }) => result === 'invalid')) return 1;

  const kernels = toKernelSet(options.kernel?.flatMap((kernels) => kernels.split(/[,\s]/)) ?? []);
  const works = modules.map((result) =>
    buildReproducibleWork({
      rendering: renderModule(result, kernels),
      cluster: options.cluster,
      annotations: buildAccessModesAnnotation(result.policy?.spec?.hostVolumes),
    }),
  );
  writeOutput(options.output === 'json' ? formatJson(works) : works.map((work) => serializeYaml(work)).join('---\n'));
  return 0;
}

function renderModule({ manifest, policy }: ValidationResult, kernels: string[]): Rendering {
  const module = manifest.object as ManagedClusterModule;
  if (!policy && module.metadata.annotations?.[POLICY_ANNOTATION])
    console.error(
      `warning: ${manifest.name} requires a policy, and is rendered without one: pass the policy's file too`,
    );
  const revision = Revision.fromModule(module, policy);
  const rendering = revision.renderForKernels(toKernelSet([...kernels, ...(policy?.spec?.extraKernels ?? [])]));
  if (!revision.moduleSpec.moduleLoader) return rendering;
  if (kernels.length === 0)
    throw new UsageError(`${revision.name} loads a driver: specify the cluster's kernels with --kernel.`);
  if (kernels.every((kernel) => rendering.unmappedKernels.includes(kernel))) {
    throw new ServiceError(
      'invalid',
      `no mapping of ${revision.name} covers ${formatList(kernels, 20)}, so the cluster gets no work.`,
    );
  }
  for (const kernel of rendering.unmappedKernels)
    console.error(`warning: no mapping of ${revision.name} covers the kernel ${kernel}`);
  return rendering;
}

/** Omits the delivery timestamp, so that the output depends only on the input. */
function buildReproducibleWork(desiredWork: DesiredWork): ManifestWork {
  const work = buildWork(desiredWork, 0);
  const { [DELIVERED_AT_ANNOTATION]: deliveredAt, ...annotations } = work.metadata.annotations ?? {};
  return { ...work, metadata: { ...work.metadata, annotations } };
}

function formatJson(items: ManifestWork[]): string {
  return `${JSON.stringify(items.length === 1 ? items[0] : { apiVersion: 'v1', kind: 'List', items }, null, 2)}\n`;
}
