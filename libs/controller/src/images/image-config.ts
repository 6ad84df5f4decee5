import type { BuildSpec, RegistryTls, SignSpec } from '#fleet/model/module.js';
import { IMAGE_CONFIGS, MODULE_LABEL, REVISION_ANNOTATION } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { MappedKernel } from '#fleet/plan/kernel-mapping.js';
import type { Revision } from '#fleet/plan/revision.js';
import { expandTemplate, getKernelVariables } from '#fleet/plan/template.js';
import { buildModuleOwnerReference } from '#fleet/plan/desired-work.js';

export interface ModuleIdentity {
  name: string;
  uid: string;
}

export interface ImageSpec {
  image: string;
  kernelVersion: string;
  build?: BuildSpec;
  sign?: SignSpec;
  registryTLS?: RegistryTls;
  dirName?: string;
  skipWaitMissingImage?: boolean;
}

/** KMM's ModuleImagesConfig: the images that KMM on the hub should find, or else build and sign. */
export interface ImageConfig extends Manifest {
  spec?: { images?: ImageSpec[] };
  status?: { imagesStates?: { image: string; status: string }[] };
}

export const getConfigName = ({ name, id }: Revision): string => `${name}-${id}`;

/** KMM's state for `image`: empty if `config` lists it without a state, undefined if `config` does not list it. */
export function getImageState(config: ImageConfig | undefined, image: string): string | undefined {
  if (!config?.spec?.images?.some((spec) => spec.image === image)) return undefined;
  return config.status?.imagesStates?.find((state) => state.image === image)?.status ?? '';
}

/** The config of `revision`, with an empty `spec.images`. */
export function buildEmptyConfig(
  module: ModuleIdentity,
  revision: Revision,
  options: { namespace: string; pullSecret?: string },
): ImageConfig {
  const { moduleLoader, imageRepoSecret, imageRebuildTriggerGeneration, tolerations } = revision.moduleSpec;
  const secret = imageRepoSecret?.name || options.pullSecret;
  const spec = {
    images: [],
    imageRepoSecret: secret ? { name: secret } : undefined,
    // An image that is cached on a hub node does not prove that a spoke can pull it.
    imagePullPolicy: moduleLoader?.container.imagePullPolicy || 'Always',
    pushBuiltImage: true,
    imageRebuildTriggerGeneration,
    tolerations,
  };
  const metadata = {
    name: getConfigName(revision),
    namespace: options.namespace,
    labels: { [MODULE_LABEL]: module.name, [REVISION_ANNOTATION]: revision.id },
    ownerReferences: [buildModuleOwnerReference(module.name, module.uid)],
  };
  return { apiVersion: IMAGE_CONFIGS.apiVersion, kind: IMAGE_CONFIGS.kind, metadata, spec };
}

/** A mapping's `registryTLS` replaces the container's; the fields are not merged. */
export function getRegistryTls({ moduleSpec }: Revision, { mapping }: MappedKernel): RegistryTls {
  return mapping.registryTLS ?? moduleSpec.moduleLoader?.container.registryTLS ?? {};
}

export function buildImageSpec(revision: Revision, mappedKernel: MappedKernel): ImageSpec {
  const { container } = revision.moduleSpec.moduleLoader!;
  const { image, kernel, mapping } = mappedKernel;
  const build = mergeOptionalValues(container.build, mapping.build, mergeBuilds);
  const sign = mergeOptionalValues(container.sign, mapping.sign, mergeSigns);
  return {
    image,
    kernelVersion: kernel,
    build,
    sign: sign && expandSignTemplates(sign, kernel),
    registryTLS: getRegistryTls(revision, mappedKernel),
    dirName: container.modprobe.dirName || undefined,
    // Otherwise KMM reports no state for a missing image, which is indistinguishable from KMM not running.
    skipWaitMissingImage: !build && !sign ? true : undefined,
  };
}

function mergeOptionalValues<T>(
  containerValue: T | undefined,
  mappingValue: T | undefined,
  mergeValues: (containerValue: T, mappingValue: T) => T,
): T | undefined {
  return containerValue && mappingValue
    ? mergeValues(containerValue, mappingValue)
    : (containerValue ?? mappingValue ?? undefined);
}

/** As in KMM, all other fields come from `containerValue`. */
function mergeBuilds(containerValue: BuildSpec, mappingValue: BuildSpec): BuildSpec {
  const args = [...(containerValue.buildArgs ?? []), ...(mappingValue.buildArgs ?? [])];
  return {
    ...containerValue,
    dockerfileConfigMap: mappingValue.dockerfileConfigMap ?? containerValue.dockerfileConfigMap,
    buildArgs: [...new Map(args.map((arg) => [arg.name, arg])).values()],
    secrets: [...(containerValue.secrets ?? []), ...(mappingValue.secrets ?? [])],
  };
}

function mergeSigns(containerValue: SignSpec, mappingValue: SignSpec): SignSpec {
  return {
    ...containerValue,
    unsignedImage: mappingValue.unsignedImage || containerValue.unsignedImage,
    keySecret: mappingValue.keySecret ?? containerValue.keySecret,
    certSecret: mappingValue.certSecret ?? containerValue.certSecret,
    filesToSign: [...(containerValue.filesToSign ?? []), ...(mappingValue.filesToSign ?? [])],
  };
}

/** KMM expands these templates with the kernel variables only, not the module variables. */
function expandSignTemplates(sign: SignSpec, kernel: string): SignSpec {
  const expandForKernel = (template: string): string => expandTemplate(template, getKernelVariables(kernel)!);
  return {
    ...sign,
    unsignedImage: sign.unsignedImage ? expandForKernel(sign.unsignedImage) : undefined,
    filesToSign: sign.filesToSign?.map(expandForKernel),
  };
}
