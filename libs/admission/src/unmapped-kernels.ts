import { isDeepStrictEqual } from 'node:util';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { mapKernel, normalizeKernel } from '#fleet/plan/kernel-mapping.js';
import { formatCount } from '#fleet/text.js';
import { Field } from '#fleet/validation/field.js';
import { toValidModule } from '#fleet/validation/module.js';
import type { ValidationRules } from '#fleet/validation/report.js';

/** Returns a warning for each kernel in use that `previousModule` maps and `module` does not, by descending cluster count. */
export function getUnmappedKernelWarnings(
  module: ManagedClusterModule,
  previousModule: unknown,
  clusterCountsByKernel: ReadonlyMap<string, number>,
  rules: ValidationRules,
): string[] {
  if (isDeepStrictEqual(getKernelPatterns(module), getKernelPatterns(previousModule))) return [];
  const unmappedKernels = [...clusterCountsByKernel].filter(([kernel]) => !hasKernelMapping(module, kernel));
  if (unmappedKernels.length === 0) return [];
  // If `previousModule` is invalid, its works come from an earlier spec, which may have mapped any kernel.
  const validPreviousModule = toValidModule(previousModule, rules);
  return unmappedKernels
    .filter(([kernel]) =>
      validPreviousModule ? hasKernelMapping(validPreviousModule, kernel) : module.spec.moduleSpec.moduleLoader,
    )
    .sort(([, leftCount], [, rightCount]) => rightCount - leftCount)
    .map(
      ([kernel, clusterCount]) =>
        `this edit leaves the kernel ${kernel} unmapped, which is in use on ${formatCount(clusterCount, 'cluster')}`,
    );
}

function getKernelPatterns(module: unknown): string[][] {
  const mappings = new Field(module).at('spec', 'moduleSpec', 'moduleLoader', 'container', 'kernelMappings');
  return mappings.items.map((mapping) => [mapping.at('literal').text, mapping.at('regexp').text]);
}

function hasKernelMapping(
  { metadata: { name }, spec: { spokeNamespace, moduleSpec } }: ManagedClusterModule,
  kernel: string,
): boolean {
  const container = moduleSpec.moduleLoader?.container;
  return (
    container !== undefined && mapKernel(container, { name, spokeNamespace }, normalizeKernel(kernel)) !== undefined
  );
}
