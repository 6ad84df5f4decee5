import { getImageState, type ImageConfig, type ImageSpec } from './image-config.js';

/**
 * With both `build` and `sign`, KMM pushes the unsigned image under its final name before it signs it. Any other config
 * that lists that name can then pull it, and reports `Exists` although it is not signed.
 */

/** Separated by spaces. It is needed because a failed build and a failed signing both end in the state `DoesNotExist`. */
const UNSIGNED_IMAGES_ANNOTATION = 'modfleet.io/unsigned-images';

const getAnnotation = ({ metadata }: ImageConfig): string => metadata.annotations?.[UNSIGNED_IMAGES_ANNOTATION] ?? '';

export const isSigning = (config: ImageConfig, image: string): boolean =>
  getImageState(config, image) === 'NeedsSigning';

/** The images that `config` has built and pushed, and has not signed. */
export function listUnsignedImages(config: ImageConfig): string[] {
  const recordedImages = getAnnotation(config).split(' ');
  const builtImages = (config.spec?.images ?? []).filter(({ build, image }) => build && isSigning(config, image));
  const images = new Set([...recordedImages, ...builtImages.map(({ image }) => image)]);
  return [...images].filter((image) => image && getImageState(config, image) !== 'Exists');
}

/**
 * The patch that records the unsigned images of `config`, if one is due. It also empties an obsolete config whose signing
 * has ended, because KMM builds and pushes the image again after each failure.
 */
export function buildUnsignedImagesPatch(config: ImageConfig, isObsolete: boolean): object | undefined {
  const images = listUnsignedImages(config);
  const needsEmptying =
    isObsolete && !!config.spec?.images?.length && !images.some((image) => isSigning(config, image));
  if (!needsEmptying && images.join(' ') === getAnnotation(config)) return undefined;
  // A build in progress still pushes its image, and an emptied config does not sign it.
  const isBuilding = ({ image, build, sign }: ImageSpec): boolean =>
    !!build && !!sign && getImageState(config, image) === 'NeedsBuilding';
  if (needsEmptying) images.push(...config.spec!.images!.filter(isBuilding).map(({ image }) => image));
  const annotations = { [UNSIGNED_IMAGES_ANNOTATION]: images.join(' ') || null };
  const metadata = { resourceVersion: config.metadata.resourceVersion, annotations };
  return needsEmptying ? { metadata, spec: { images: [] } } : { metadata };
}
