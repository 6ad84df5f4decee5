import { IMAGE_EXISTS, type ImageCheckResult } from '#fleet/plan/image-check-result.js';
import type { ImageConfig, ImageSpec } from './image-config.js';
import { SKIP_CHECK_HINT, createMissingResult, createPendingResult } from './results.js';
import { isSigning } from './unsigned-images.js';

/** Why KMM has reported no state for an image. */
export type NoResponseCause = 'waiting' | 'timedOut' | 'noCrd' | 'notManaging' | { failure: string };

export const needsBuildOrSign = ({ build, sign }: ImageSpec): boolean => Boolean(build ?? sign);

/** Converts an image's `state` in a ModuleImagesConfig. `configName` has the form `namespace/name`. */
export function toKmmResult(spec: ImageSpec, state: string, configName: string): ImageCheckResult {
  if (state === 'Exists') return IMAGE_EXISTS;
  if (state !== 'DoesNotExist') {
    const activity = state === 'NeedsSigning' ? 'signing' : 'building';
    return createPendingResult(
      `KMM on the hub is ${activity} the image ${spec.image}: see the ModuleImagesConfig ${configName}`,
    );
  }
  // KMM pushes a built image before it signs it, and signs no image that it can pull.
  const retryHint =
    spec.build && spec.sign
      ? 'give the image a new tag: this one may now name an unsigned image'
      : 'edit the module or increment imageRebuildTriggerGeneration';
  return createMissingResult(
    needsBuildOrSign(spec)
      ? `KMM on the hub failed to build or sign the image ${spec.image}. Read the log of its pod in the namespace of the ModuleImagesConfig ${configName}, then ${retryHint}`
      : `KMM on the hub cannot pull the image ${spec.image}. Push it, or check the pull Secret of the ModuleImagesConfig ${configName}. ${SKIP_CHECK_HINT}`,
  );
}

/** For an image that KMM can pull, although `config` built it and has not signed it. */
export function toUnsignedResult(spec: ImageSpec, config: ImageConfig): ImageCheckResult {
  const message = `The ModuleImagesConfig ${config.metadata.namespace}/${config.metadata.name} has built the image ${spec.image}`;
  return isSigning(config, spec.image)
    ? createPendingResult(`${message}, and is signing it. If that does not end, give the image a new tag`)
    : createMissingResult(
        `${message}, and failed to sign it. Give the image a new tag or, if it is signed, delete that ModuleImagesConfig`,
      );
}

export function toNoResponseResult(spec: ImageSpec, cause: NoResponseCause, configName: string): ImageCheckResult {
  const task = `${needsBuildOrSign(spec) ? 'build' : 'check'} the image ${spec.image}`;
  const alternative = needsBuildOrSign(spec)
    ? 'push the image and remove build and sign'
    : 'set MODFLEET_IMAGE_CHECK=registry';
  const remediation = `Install the KMM operator on the hub, or ${alternative}`;
  switch (cause) {
    case 'waiting':
      return createPendingResult(`Waiting for KMM on the hub to ${task}`);
    case 'timedOut':
      return createPendingResult(
        `No KMM runs on the hub to ${task}, or its pull pod is slow: the ModuleImagesConfig ${configName} has no state for it. ${remediation}`,
      );
    case 'noCrd':
      return createPendingResult(
        `No KMM runs on the hub to ${task}: the hub has no ModuleImagesConfig CRD. ${remediation}`,
      );
    case 'notManaging':
      return createPendingResult(`KMM on the hub will ${task} once modfleet manages the hub`);
    default:
      return createPendingResult(`The request for KMM on the hub to ${task} failed: ${cause.failure}`);
  }
}
