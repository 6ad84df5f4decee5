import { Field } from './field.js';
import type { ValidationIssue } from './report.js';
import { findForbiddenUpdate, type DeliveredSpec } from './update.js';

/** Warns if a spoke that gets `proposedSpec` would reject the return to `deliveredModule`, a Module manifest. */
export function getRollbackWarning(proposedSpec: DeliveredSpec, deliveredModule: unknown): ValidationIssue | undefined {
  const module = new Field(deliveredModule);
  const deliveredSpec = {
    spokeNamespace: module.at('metadata', 'namespace').text,
    moduleSpec: module.at('spec').value,
  };
  const update = findForbiddenUpdate(proposedSpec, deliveredSpec);
  if (!update) return undefined;
  return {
    field: ['spec', 'moduleSpec', ...update.path].join('.'),
    message: `this edit cannot be rolled back, because ${update.message}`,
  };
}
