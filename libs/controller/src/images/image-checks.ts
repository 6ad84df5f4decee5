import { Injectable } from '@nestjs/common';
import { IMAGE_EXISTS, type ImageCheckResult } from '#fleet/plan/image-check-result.js';
import { getKernelArchitecture } from '#fleet/plan/kernel-architecture.js';
import { requiresBuild, type MappedKernel } from '#fleet/plan/kernel-mapping.js';
import type { Revision } from '#fleet/plan/revision.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { ImageConfigStore } from './image-config-store.js';
import { getRegistryTls, type ModuleIdentity } from './image-config.js';
import { RegistryCheckStore, type RegistryRequest } from './registry-check-store.js';
import { RegistryProbe, type RegistryQuery } from './registry-probe.js';
import { createPendingResult } from './results.js';

export interface ImageCheckRequest {
  module: ModuleIdentity;
  revision: Revision;
  mappedKernel: MappedKernel;
}

/** Routes the check of a driver image to its registry or to KMM on the hub, which can also build and sign it. */
@Injectable()
export class ImageChecks {
  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly registryChecks: RegistryCheckStore,
    private readonly imageConfigs: ImageConfigStore,
    private readonly probe: RegistryProbe,
  ) {}

  /** Whether some requested image has no first result yet. */
  get hasPendingChecks(): boolean {
    return this.registryChecks.hasPendingChecks || this.imageConfigs.hasPendingChecks;
  }

  /** The cached result, or `checking`. It starts nothing. */
  getResult(request: ImageCheckRequest, now: number): ImageCheckResult {
    const { module, revision, mappedKernel } = request;
    if (this.#usesKmm(revision, mappedKernel)) return this.imageConfigs.getResult(module, revision, mappedKernel);
    return this.config.images.mode === 'off'
      ? IMAGE_EXISTS
      : this.registryChecks.getResult(toRegistryRequest(request), now);
  }

  /** Replaces the requests of the target `targetKey`, and starts the checks that are not running. */
  setRequests(targetKey: string, requests: readonly ImageCheckRequest[]): void {
    const registryRequests: RegistryRequest[] = [];
    for (const request of requests) {
      const { module, revision, mappedKernel } = request;
      if (this.#usesKmm(revision, mappedKernel)) this.imageConfigs.requestImage(module, revision, mappedKernel);
      else if (this.config.images.mode !== 'off') registryRequests.push(toRegistryRequest(request));
    }
    this.registryChecks.setRequests(targetKey, registryRequests, this.clock.now());
  }

  /** For a preview. A request to KMM would be a write, so the registry is used unless KMM already has a result. */
  async checkImageOnce(revision: Revision, mappedKernel: MappedKernel): Promise<ImageCheckResult> {
    const kmmResult = this.#usesKmm(revision, mappedKernel) && this.imageConfigs.getLiveResult(revision, mappedKernel);
    if (kmmResult) return kmmResult;
    const query = toRegistryQuery(revision, mappedKernel);
    const registryResult =
      this.config.images.mode === 'off'
        ? undefined
        : (this.registryChecks.getRecentResult(query, this.clock.now()) ?? (await this.probe.checkImage(query)));
    if (registryResult?.status === 'exists' || !requiresBuild(revision.moduleSpec, mappedKernel))
      return registryResult ?? IMAGE_EXISTS;
    return createPendingResult(`KMM on the hub would first have to build or sign the image ${mappedKernel.image}`);
  }

  #usesKmm(revision: Revision, mappedKernel: MappedKernel): boolean {
    return this.config.images.mode === 'kmm' || requiresBuild(revision.moduleSpec, mappedKernel);
  }
}

function toRegistryRequest({ module, revision, mappedKernel }: ImageCheckRequest): RegistryRequest {
  return { module: module.name, revisionId: revision.id, query: toRegistryQuery(revision, mappedKernel) };
}

export function toRegistryQuery(revision: Revision, mappedKernel: MappedKernel): RegistryQuery {
  const secret = revision.moduleSpec.imageRepoSecret?.name;
  const architecture = getKernelArchitecture(mappedKernel.kernel);
  return { image: mappedKernel.image, secret, tls: getRegistryTls(revision, mappedKernel), architecture };
}
