import { isDeepStrictEqual } from 'node:util';
import { normalizeValue } from '../plan/normalize.js';
import type { Field } from '../validation/field.js';

/** Returns the value of `field` after API server defaulting, so that an explicit default equals an omitted field. */
type FieldNormalizer = (field: Field) => unknown;

const normalizeSelector: FieldNormalizer = ({ value }) => normalizeValue(value);

const normalizeClaimTemplate: FieldNormalizer = (claim) => {
  const spec = claim.at('spec');
  return [
    normalizeValue(claim.at('metadata').value),
    normalizeValue({
      ...(spec.value as object),
      selector: null,
      volumeMode: spec.at('volumeMode').text || 'Filesystem',
    }),
    normalizeSelector(spec.at('selector')),
    // Empty and absent differ here: an empty class name means no class, and an absent one means the default class.
    ['storageClassName', 'volumeAttributesClassName', 'selector'].map((name) => spec.at(name).isPresent),
  ];
};

/** The immutable `spec` fields of each kind. */
const IMMUTABLE_FIELDS: ReadonlyMap<string, Record<string, FieldNormalizer>> = new Map(
  Object.entries<Record<string, FieldNormalizer>>({
    DaemonSet: { selector: normalizeSelector },
    Deployment: { selector: normalizeSelector },
    StatefulSet: {
      selector: normalizeSelector,
      serviceName: ({ text }) => text,
      podManagementPolicy: ({ text }) => text || 'OrderedReady',
      volumeClaimTemplates: ({ items }) => items.map(normalizeClaimTemplate),
    },
  }),
);

/** Adds an error for each immutable field that differs between `companion` and `previousCompanion`. Both must be valid. */
export function checkImmutableFields(companion: Field, previousCompanion: Field): void {
  const kind = companion.at('kind').text;
  for (const [name, normalizeField] of Object.entries(IMMUTABLE_FIELDS.get(kind) ?? {})) {
    const field = companion.at('spec', name);
    if (isDeepStrictEqual(normalizeField(field), normalizeField(previousCompanion.at('spec', name)))) continue;
    field.addError(`is immutable in an existing ${kind}: revert the change, or rename the ${kind}`);
  }
}
