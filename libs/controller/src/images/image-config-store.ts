import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { IMAGE_CONFIGS, MODULE_LABEL, REVISION_ANNOTATION } from '#fleet/model/names.js';
import { IMAGE_EXISTS, type ImageCheckResult } from '#fleet/plan/image-check-result.js';
import type { MappedKernel } from '#fleet/plan/kernel-mapping.js';
import type { Revision } from '#fleet/plan/revision.js';
import { Informer } from '#kube/cache/informer.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import {
  buildEmptyConfig,
  buildImageSpec,
  getConfigName,
  getImageState,
  type ImageConfig,
  type ImageSpec,
  type ModuleIdentity,
} from './image-config.js';
import { toKmmResult, toNoResponseResult, toUnsignedResult, type NoResponseCause } from './kmm-results.js';
import { CHECKING_RESULT } from './results.js';
import { KMM_RESPONSE_TIMEOUT_MS } from './timing.js';
import { listUnsignedImages } from './unsigned-images.js';

export interface RequestedImage {
  readonly spec: ImageSpec;
  result: ImageCheckResult;
  /** The last value of `getImageState`. */
  state?: string;
  stateChangedAt: number;
  retryCount: number;
}

/** The images that targets have requested for one revision. */
export interface DesiredImageConfig {
  /** The ModuleImagesConfig, without images. */
  readonly template: ImageConfig;
  readonly images: Map<string, RequestedImage>;
  lastWrite?: { failure: NoResponseCause | undefined; failureCount: number; finishedAt: number };
}

const getModuleName = ({ metadata }: ImageConfig): string => metadata.labels?.[MODULE_LABEL] ?? '';
const getRevisionId = ({ metadata }: ImageConfig): string => metadata.labels?.[REVISION_ANNOTATION] ?? '';
const getOwnerUid = ({ metadata }: ImageConfig): string | undefined => metadata.ownerReferences?.[0]?.uid;

/** The desired and the live ModuleImagesConfig of each revision that needs KMM on the hub, and KMM's results. */
@Injectable()
export class ImageConfigStore extends EventEmitter<{ configChanged: [name: string]; resultChanged: [module: string] }> {
  /** Not registered with `Informers`: its failure must not stop the delivery of modules that need no KMM. */
  readonly informer: Informer<ImageConfig, ImageConfig>;
  /** By config name. */
  readonly #desiredConfigs = new Map<string, DesiredImageConfig>();
  /** By module name. A module with no entry has not been reconciled yet, so all of its configs are retained. */
  readonly #retainedRevisions = new Map<string, ReadonlySet<string>>();

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
  ) {
    super();
    this.informer = new Informer<ImageConfig, ImageConfig>(config.api, IMAGE_CONFIGS, {
      clock,
      log: config.log,
      scope: { namespace: config.namespace, labelSelector: `${MODULE_LABEL},${REVISION_ANNOTATION}` },
      isOptional: true,
      transform: (imageConfig) => imageConfig,
      onChange: (currentConfig, previousConfig) => {
        if (!currentConfig) this.#deleteUnusedEntry(getModuleName(previousConfig!));
        this.emit('configChanged', (currentConfig ?? previousConfig)!.metadata.name);
      },
      onStatusChange: () => this.#desiredConfigs.keys().forEach((name) => this.emit('configChanged', name)),
    });
  }

  start(): void {
    this.informer.start();
  }

  stop(): void {
    this.informer.stop();
  }

  get hasPendingChecks(): boolean {
    return this.#desiredConfigs
      .values()
      .some(({ images }) => images.values().some(({ result }) => result === CHECKING_RESULT));
  }

  getDesiredConfig(name: string): DesiredImageConfig | undefined {
    return this.#desiredConfigs.get(name);
  }

  getLiveConfig(name: string): ImageConfig | undefined {
    return this.informer.get(name, this.config.namespace);
  }

  getResult(module: ModuleIdentity, revision: Revision, { image }: MappedKernel): ImageCheckResult {
    return this.#findOwnedConfig(module, revision)?.images.get(image)?.result ?? CHECKING_RESULT;
  }

  /** Undefined unless the live config already has a state for the image, or another config has left it unsigned. */
  getLiveResult(revision: Revision, mappedKernel: MappedKernel): ImageCheckResult | undefined {
    const name = getConfigName(revision);
    const state = getImageState(this.getLiveConfig(name), mappedKernel.image);
    const spec = buildImageSpec(revision, mappedKernel);
    if (state && state !== 'Exists') return toKmmResult(spec, state, `${this.config.namespace}/${name}`);
    return findUnsignedResult(spec, this.#indexUnsignedImages()) ?? (state ? IMAGE_EXISTS : undefined);
  }

  /** A config that an earlier module of the same name owns is obsolete too, and is replaced. */
  isObsolete(liveConfig: ImageConfig): boolean {
    const desiredConfig = this.#desiredConfigs.get(liveConfig.metadata.name);
    if (desiredConfig) return getOwnerUid(desiredConfig.template) !== getOwnerUid(liveConfig);
    return this.#retainedRevisions.get(getModuleName(liveConfig))?.has(getRevisionId(liveConfig)) === false;
  }

  requestImage(module: ModuleIdentity, revision: Revision, mappedKernel: MappedKernel): void {
    const { images, template } = this.#findOwnedConfig(module, revision) ?? this.#addConfig(module, revision);
    if (images.has(mappedKernel.image)) return;
    const spec = buildImageSpec(revision, mappedKernel);
    images.set(spec.image, { spec, result: CHECKING_RESULT, stateChangedAt: this.clock.now(), retryCount: 0 });
    this.emit('configChanged', template.metadata.name);
  }

  /** Derives each image's result from `liveConfig`. `absenceCause` applies to the images that it does not list. */
  updateResults(
    desiredConfig: DesiredImageConfig,
    liveConfig: ImageConfig | undefined,
    absenceCause: NoResponseCause,
  ): void {
    const { template, images } = desiredConfig;
    const configName = `${template.metadata.namespace}/${template.metadata.name}`;
    const now = this.clock.now();
    const unsignedImages = this.#indexUnsignedImages();
    let hasChanged = false;
    for (const image of images.values()) {
      const state = getImageState(liveConfig, image.spec.image);
      if (state !== image.state) Object.assign(image, { state, stateChangedAt: now });
      const unsignedResult = state === 'Exists' ? findUnsignedResult(image.spec, unsignedImages) : undefined;
      const result = unsignedResult ?? deriveResult(image, absenceCause, configName, now);
      hasChanged ||= !isDeepStrictEqual(result, image.result);
      image.result = result;
    }
    if (hasChanged) this.emit('resultChanged', getModuleName(template));
  }

  /** Drops the ModuleImagesConfigs of the other revisions of `module`. */
  retainRevisions(module: string, revisionIds: ReadonlySet<string>): void {
    this.#retainedRevisions.set(module, revisionIds);
    for (const [name, { template }] of this.#desiredConfigs)
      if (getModuleName(template) === module && !revisionIds.has(getRevisionId(template)))
        this.#desiredConfigs.delete(name);
    for (const { metadata } of this.#listLiveConfigs(module)) this.emit('configChanged', metadata.name);
    this.#deleteUnusedEntry(module);
  }

  #findOwnedConfig({ uid }: ModuleIdentity, revision: Revision): DesiredImageConfig | undefined {
    const desiredConfig = this.#desiredConfigs.get(getConfigName(revision));
    return desiredConfig && getOwnerUid(desiredConfig.template) === uid ? desiredConfig : undefined;
  }

  #addConfig(module: ModuleIdentity, revision: Revision): DesiredImageConfig {
    const { namespace, images } = this.config;
    const template = buildEmptyConfig(module, revision, { namespace, pullSecret: images.registry.pullSecret });
    const desiredConfig = { template, images: new Map<string, RequestedImage>() };
    this.#desiredConfigs.set(template.metadata.name, desiredConfig);
    return desiredConfig;
  }

  #indexUnsignedImages(): Map<string, ImageConfig> {
    const liveConfigs = [...this.informer.values()];
    return new Map(liveConfigs.flatMap((config) => listUnsignedImages(config).map((image) => [image, config])));
  }

  #listLiveConfigs(module: string): ImageConfig[] {
    return [...this.informer.values()].filter((liveConfig) => getModuleName(liveConfig) === module);
  }

  /** Frees the entry of a module that has no revisions and no live configs. */
  #deleteUnusedEntry(module: string): void {
    const isUnused = this.#retainedRevisions.get(module)?.size === 0 && this.#listLiveConfigs(module).length === 0;
    if (isUnused && this.informer.hasSynced) this.#retainedRevisions.delete(module);
  }
}

function findUnsignedResult(
  spec: ImageSpec,
  unsignedImages: ReadonlyMap<string, ImageConfig>,
): ImageCheckResult | undefined {
  const config = spec.sign && unsignedImages.get(spec.image);
  return config && toUnsignedResult(spec, config);
}

function deriveResult(
  image: RequestedImage,
  absenceCause: NoResponseCause,
  configName: string,
  now: number,
): ImageCheckResult {
  const { spec, state, stateChangedAt, result: previousResult } = image;
  if (state) return toKmmResult(spec, state, configName);
  if (state === undefined) return toNoResponseResult(spec, absenceCause, configName);
  if (now - stateChangedAt > KMM_RESPONSE_TIMEOUT_MS) return toNoResponseResult(spec, 'timedOut', configName);
  // While KMM repeats a check, its previous result remains valid.
  const isConclusive = previousResult.status === 'exists' || previousResult.status === 'missing';
  return isConclusive ? previousResult : toNoResponseResult(spec, 'waiting', configName);
}
