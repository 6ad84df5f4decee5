import type { InjectedModule } from '../secrets/inject.js';
import type { Field } from './field.js';
import { VALIDATION_LIMITS } from './limits.js';

/** Reserved for the Module's metadata and its per-cluster kernel mappings, which are unknown at validation time. */
const RESERVED_BYTES = 8 * 1024;

/** Returns the content that is in the work of every cluster, regardless of its kernels. */
export function getKernelIndependentContent({ moduleSpec, companions }: InjectedModule): unknown[] {
  if (!moduleSpec.moduleLoader) return [moduleSpec, ...companions];
  const { kernelMappings, build, sign, ...container } = moduleSpec.moduleLoader.container;
  return [{ ...moduleSpec, moduleLoader: { ...moduleSpec.moduleLoader, container } }, ...companions];
}

/** Adds an error to `field` if a work with `manifests` would exceed OCM's size limit. */
export function checkWorkSize(field: Field, manifests: unknown = []): void {
  const byteCount = RESERVED_BYTES + Buffer.byteLength(JSON.stringify(manifests));
  if (byteCount > VALIDATION_LIMITS.workBytes) {
    field.addError(
      `produces a work of about ${Math.ceil(byteCount / 1024)} KB, and OCM allows ${VALIDATION_LIMITS.workBytes / 1024} KB`,
    );
  }
}
