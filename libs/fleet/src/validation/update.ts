import { getDriverName } from '../model/driver-name.js';
import type { ModuleSpec } from '../model/module.js';
import { Field } from './field.js';
import type { FieldPath } from './report.js';

/** A Module as it is on a spoke. A `Revision` has this shape. `moduleSpec` may be malformed. */
export interface DeliveredSpec {
  spokeNamespace: string | undefined;
  moduleSpec: unknown;
}

export interface ForbiddenUpdate {
  /** The field, relative to `moduleSpec`. */
  path: FieldPath;
  /** For example `cannot be removed from an existing module`. */
  cause: string;
  /** `path` and `cause` as one clause. */
  message: string;
}

/**
 * Returns why a spoke's Module cannot be updated from `currentSpec` to `desiredSpec`, or undefined if it can. KMM 2.8
 * rejects these updates. An older KMM accepts most of them, and leaves stale DaemonSets or claims.
 */
export function findForbiddenUpdate(
  currentSpec: DeliveredSpec,
  desiredSpec: DeliveredSpec,
): ForbiddenUpdate | undefined {
  const [currentField, desiredField] = [new Field(currentSpec.moduleSpec), new Field(desiredSpec.moduleSpec)];
  if (!currentField.isPresent || !desiredField.isPresent) return undefined;
  if (currentSpec.spokeNamespace !== desiredSpec.spokeNamespace) return findForbiddenMove(currentSpec, desiredSpec);
  for (const path of [['moduleLoader'], ['moduleLoader', 'container', 'version']]) {
    const { isSet } = desiredField.at(...path);
    if (currentField.at(...path).isSet !== isSet)
      return createForbiddenUpdate(path, isSet ? 'added to' : 'removed from');
  }
  if (!currentField.at('dra').isPresent) return undefined;
  if (!desiredField.at('dra').isPresent) return createForbiddenUpdate(['dra'], 'removed from');
  const path = ['dra', 'driverName'];
  return currentField.at(...path).text === desiredField.at(...path).text
    ? undefined
    : createForbiddenUpdate(path, 'changed in');
}

/** In another namespace the spoke creates a new Module, whose driver the old Module's removal unloads: see `findDriverConflict`. */
function findForbiddenMove(currentSpec: DeliveredSpec, desiredSpec: DeliveredSpec): ForbiddenUpdate | undefined {
  const [currentDriver, desiredDriver] = [currentSpec, desiredSpec].map(({ moduleSpec }) =>
    getDriverName(moduleSpec as ModuleSpec),
  );
  if (!currentDriver || currentDriver !== desiredDriver) return undefined;
  const cause = 'cannot move to another spokeNamespace';
  return { path: ['moduleLoader'], cause, message: `moduleLoader ${cause}` };
}

function createForbiddenUpdate(path: string[], change: string): ForbiddenUpdate {
  const cause = `cannot be ${change} an existing module`;
  return { path, cause, message: `${path.join('.')} ${cause}` };
}
