import { Injectable } from '@nestjs/common';
import { IMAGE_CONFIGS } from '#fleet/model/names.js';
import { sanitizeText } from '#fleet/text.js';
import { hasStatus, type WriteOptions } from '#kube/client/api.js';
import { Clock } from '#kube/workqueue/clock.js';
import type { ReconcileResult } from '#kube/workqueue/work-queue.js';
import { ControllerConfig } from '../controller-config.js';
import { WriteGate } from '../write-gate.js';
import { ImageConfigStore, type DesiredImageConfig } from './image-config-store.js';
import type { ImageConfig } from './image-config.js';
import { needsBuildOrSign, type NoResponseCause } from './kmm-results.js';
import { getRetryDelayMs, KMM_REFRESH_MS } from './timing.js';
import { buildUnsignedImagesPatch, listUnsignedImages } from './unsigned-images.js';

/** Retries, KMM's timeout and the write session are polled. A reconcile does no I/O unless a write is due. */
const POLL_INTERVAL_MS = 1000;
const MAX_ERROR_LENGTH = 300;

/** Creates, extends or deletes one ModuleImagesConfig, and reads KMM's results from it. */
@Injectable()
export class ImageConfigReconciler {
  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly store: ImageConfigStore,
    private readonly writeGate: WriteGate,
  ) {}

  async reconcile(name: string): Promise<ReconcileResult> {
    const { hasSynced, lastError, isFresh, isTypeMissing } = this.store.informer;
    const desiredConfig = this.store.getDesiredConfig(name);
    const liveConfig = this.store.getLiveConfig(name);
    const isObsolete = liveConfig !== undefined && this.store.isObsolete(liveConfig);
    if (!desiredConfig && !isObsolete) return {};

    if (desiredConfig && (hasSynced || lastError)) {
      const absenceCause = desiredConfig.lastWrite?.failure ?? this.#getAbsenceCause();
      this.store.updateResults(desiredConfig, isObsolete ? undefined : liveConfig, absenceCause);
    }
    const writeOptions = isFresh && !isTypeMissing && this.writeGate.getWriteOptions();
    if (writeOptions && isObsolete) await this.#retireConfig(liveConfig, !desiredConfig, writeOptions);
    else if (writeOptions && desiredConfig) await this.#writeConfig(desiredConfig, liveConfig, writeOptions);
    return { requeueAt: this.clock.now() + POLL_INTERVAL_MS };
  }

  /** Why a requested image is not in the live config. */
  #getAbsenceCause(): NoResponseCause {
    const { isTypeMissing, isFresh, lastError } = this.store.informer;
    if (isTypeMissing) return 'noCrd';
    if (!isFresh) return { failure: sanitizeText(lastError?.message ?? 'the hub is unreachable', MAX_ERROR_LENGTH) };
    return this.writeGate.canWrite() ? 'waiting' : 'notManaging';
  }

  /** Makes the next write that is due, if any. A failure is reported in the image results. */
  async #writeConfig(
    desiredConfig: DesiredImageConfig,
    liveConfig: ImageConfig | undefined,
    options: WriteOptions,
  ): Promise<void> {
    const { failureCount = 0, finishedAt = -Infinity } = desiredConfig.lastWrite ?? {};
    // There is a delay after a success too, so that the watch delivers the result first.
    if (this.clock.now() < finishedAt + getRetryDelayMs(failureCount - 1)) return;
    const request =
      this.#addImages(desiredConfig, liveConfig, options) ??
      (liveConfig &&
        (this.#recordUnsignedImages(liveConfig, false, options) ??
          this.#resetImageStates(desiredConfig, liveConfig, options)));
    if (!request) return;
    const failure = await request.then(() => undefined, toNoResponseCause);
    desiredConfig.lastWrite = { failure, failureCount: failure ? failureCount + 1 : 0, finishedAt: this.clock.now() };
  }

  #addImages(
    { template, images }: DesiredImageConfig,
    liveConfig: ImageConfig | undefined,
    options: WriteOptions,
  ): Promise<unknown> | undefined {
    const { api } = this.config;
    const newImages = [...images.values()].filter(({ state }) => state === undefined).map(({ spec }) => spec);
    if (newImages.length === 0) return undefined;
    if (!liveConfig)
      return api.create(IMAGE_CONFIGS, { ...template, spec: { ...template.spec, images: newImages } }, options);
    const { resourceVersion } = liveConfig.metadata;
    const patch = {
      metadata: { resourceVersion },
      spec: { images: [...(liveConfig.spec?.images ?? []), ...newImages] },
    };
    return api.patch(IMAGE_CONFIGS, liveConfig.metadata, patch, options);
  }

  /** KMM checks an image only while it has no state. Built images are skipped: KMM would restore the build's state. */
  #resetImageStates(
    { images }: DesiredImageConfig,
    liveConfig: ImageConfig,
    options: WriteOptions,
  ): Promise<unknown> | undefined {
    const dueImages = [...images.values()].filter(({ spec, state, stateChangedAt, retryCount }) => {
      const delayMs = state === 'Exists' ? KMM_REFRESH_MS : getRetryDelayMs(retryCount + 1);
      return state && !needsBuildOrSign(spec) && this.clock.now() - stateChangedAt > delayMs;
    });
    if (dueImages.length === 0) return undefined;
    for (const image of dueImages) image.retryCount = image.state === 'Exists' ? 0 : image.retryCount + 1;
    const imagesStates = liveConfig.status?.imagesStates?.filter(
      ({ image }) => !dueImages.includes(images.get(image)!),
    );
    const patch = { metadata: { resourceVersion: liveConfig.metadata.resourceVersion }, status: { imagesStates } };
    return this.config.api.patch(IMAGE_CONFIGS, liveConfig.metadata, patch, { ...options, subresource: 'status' });
  }

  #recordUnsignedImages(config: ImageConfig, isObsolete: boolean, options: WriteOptions): Promise<unknown> | undefined {
    const patch = buildUnsignedImagesPatch(config, isObsolete);
    return patch && this.config.api.patch(IMAGE_CONFIGS, config.metadata, patch, options);
  }

  /** Deletes an obsolete config, unless it is the record of an unsigned image and its name is not needed again. */
  async #retireConfig(config: ImageConfig, isNameUnused: boolean, options: WriteOptions): Promise<unknown> {
    const { metadata } = config;
    if (metadata.deletionTimestamp) return;
    if (isNameUnused && listUnsignedImages(config).length > 0) return this.#recordUnsignedImages(config, true, options);
    await this.config.api.delete(IMAGE_CONFIGS, metadata, { uid: metadata.uid! }, options).catch((error: unknown) => {
      if (!hasStatus(error, 404, 409)) throw error;
    });
  }
}

function toNoResponseCause(error: unknown): NoResponseCause {
  return hasStatus(error, 409) ? 'waiting' : { failure: sanitizeText((error as Error).message, MAX_ERROR_LENGTH) };
}
