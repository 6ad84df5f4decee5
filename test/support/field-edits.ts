/** Values to set, keyed by paths such as `spec.volumes.0.name`. An undefined value deletes the field. */
export type FieldEdits = Record<string, unknown>;

/** Returns a deep copy of `object` with `edits` applied. Creates missing parent objects. */
export function applyEdits<T>(object: T, edits: FieldEdits): T {
  const editedObject = structuredClone(object);
  for (const [path, value] of Object.entries(edits)) {
    const keys = path.split('.');
    const parent = keys
      .slice(0, -1)
      .reduce((parentObject, key) => (parentObject[key] ??= {}) as FieldEdits, editedObject as FieldEdits);
    if (value === undefined) delete parent[keys.at(-1)!];
    else parent[keys.at(-1)!] = structuredClone(value);
  }
  return editedObject;
}
