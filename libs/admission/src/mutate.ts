import { INJECT_SECRET_ANNOTATION } from '#fleet/model/names.js';
import { ServiceError } from '#fleet/service-error.js';
import { describeUnknownContainers, parseInjections } from '#fleet/secrets/annotation.js';
import { CONTAINER_LISTS, getContainerNames, injectSecrets, type PodSpec, parsePodSpec } from '#fleet/secrets/pod.js';
import { Field } from '#fleet/validation/field.js';
import type { AdmissionRequest, AdmissionDecision, PatchOperation } from './review.js';

/** Mounts the Secrets that a new pod's annotation names. A running pod's volumes cannot change. */
export function decideMutation({ kind, operation, subResource, object }: AdmissionRequest): AdmissionDecision {
  const pod = new Field(object);
  const annotation = pod.at('metadata', 'annotations', INJECT_SECRET_ANNOTATION);
  if (kind?.kind !== 'Pod' || operation !== 'CREATE' || subResource || !annotation.isPresent) return {};
  try {
    const injections = parseInjections(annotation.text);
    const spec = parsePodSpec(pod.at('spec').value);
    const warnings = describeUnknownContainers(injections, getContainerNames(spec)).map(prefixWithAnnotation);
    return { patch: buildPatch(spec, injectSecrets(spec, injections)), warnings };
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    return { denial: prefixWithAnnotation(error.message) };
  }
}

const prefixWithAnnotation = (message: string): string => `annotation ${INJECT_SECRET_ANNOTATION}: ${message}`;

/** JSON Patch `add` also replaces a member. `injectSecrets` returns unchanged arrays by reference, so `===` suffices. */
function buildPatch(originalSpec: PodSpec, mutatedSpec: PodSpec): PatchOperation[] {
  const buildOperations = (path: string, oldValue: unknown, value: unknown): PatchOperation[] =>
    oldValue === value ? [] : [{ op: 'add', path: `/spec/${path}`, value }];
  const mountOperations = CONTAINER_LISTS.flatMap((listKey) =>
    (mutatedSpec[listKey] ?? []).flatMap(({ volumeMounts }, index) =>
      buildOperations(`${listKey}/${index}/volumeMounts`, originalSpec[listKey]![index]!.volumeMounts, volumeMounts),
    ),
  );
  return [...buildOperations('volumes', originalSpec.volumes, mutatedSpec.volumes), ...mountOperations];
}
