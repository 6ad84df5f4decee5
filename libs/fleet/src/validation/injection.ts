import type { ManagedClusterModule } from '../model/module.js';
import { INJECT_SECRET_ANNOTATION } from '../model/names.js';
import type { Manifest } from '../model/object.js';
import { ServiceError } from '../service-error.js';
import { describeUnknownContainers, parseInjections } from '../secrets/annotation.js';
import { getDeliveredContainerNames, injectIntoModule } from '../secrets/inject.js';
import { PLUGIN_NAMES } from '../secrets/kmm-pods.js';
import type { Field } from './field.js';

/** Adds an error if the inject-secret annotation of `module` is malformed, or requests a conflicting mount. */
export function checkInjection(module: Field, companions: Manifest[]): void {
  const annotation = module.at('metadata', 'annotations', INJECT_SECRET_ANNOTATION);
  if (typeof annotation.value !== 'string') return;
  const spec = module.at('spec', 'moduleSpec');
  const isInjectable = spec.isPresent && PLUGIN_NAMES.every((plugin) => spec.at(plugin).isValid);
  reportServiceError(annotation, () =>
    isInjectable
      ? injectIntoModule(module.value as ManagedClusterModule, companions)
      : parseInjections(annotation.text),
  );
}

/** `module` must be valid. */
export function warnOnUnknownContainers(module: Field, companions: Manifest[]): void {
  const annotation = module.at('metadata', 'annotations', INJECT_SECRET_ANNOTATION);
  if (!annotation.isPresent) return;
  const names = getDeliveredContainerNames((module.value as ManagedClusterModule).spec.moduleSpec, companions);
  if (names.length === 0)
    annotation.addWarning('has no effect, since the module has no device plugin, DRA driver or companion pod');
  else
    for (const message of describeUnknownContainers(parseInjections(annotation.text), names))
      annotation.addWarning(message);
}

export function reportServiceError(field: Field, operation: () => unknown): void {
  try {
    operation();
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    field.addError(error.message);
  }
}
