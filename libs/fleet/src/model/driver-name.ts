import type { ModuleSpec } from './module.js';

/** The name of the kernel module that `spec` loads, in which `-` equals `_`. `spec` may be malformed. */
export function getDriverName(spec: Partial<ModuleSpec> | undefined): string | undefined {
  const name: unknown = spec?.moduleLoader?.container?.modprobe?.moduleName;
  return typeof name === 'string' && name ? name.replaceAll('-', '_') : undefined;
}
