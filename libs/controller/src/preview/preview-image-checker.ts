import { Injectable } from '@nestjs/common';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { IMAGE_EXISTS, type ImageCheckResult } from '#fleet/plan/image-check-result.js';
import type { MappedKernel } from '#fleet/plan/kernel-mapping.js';
import type { ModulePreview, PreviewOptions } from '#fleet/plan/preview.js';
import type { Revision } from '#fleet/plan/revision.js';
import { formatList, sanitizeText } from '#fleet/text.js';
import type { ValidationIssue } from '#fleet/validation/report.js';
import { parseReference } from '#registry/reference.js';
import { ControllerConfig } from '../controller-config.js';
import { ImageChecks, toRegistryQuery, type ImageCheckRequest } from '../images/image-checks.js';
import { CHECKING_RESULT } from '../images/results.js';
import { FleetStatusCache } from '../status/fleet-status-cache.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';
import { PreviewScheduler } from './preview-scheduler.js';

/** Resolves to undefined if the caller may not cause the lookup. */
type CheckImage = (request: ImageCheckRequest) => Promise<ImageCheckResult | undefined>;

/** Checks the images of a proposal, without subscribing to a registry or sending a request to KMM. */
@Injectable()
export class PreviewImageChecker {
  constructor(
    private readonly config: ControllerConfig,
    private readonly imageChecks: ImageChecks,
    private readonly desiredModules: DesiredModuleStore,
    private readonly fleetStatus: FleetStatusCache,
    private readonly scheduler: PreviewScheduler,
  ) {}

  createSession(proposal: DesiredModule, { allowsAnyRegistry }: PreviewOptions): PreviewImageSession {
    const isRestricted = !allowsAnyRegistry && this.config.images.mode !== 'off';
    let endpointsInUse: Promise<Set<string>> | undefined;
    return new PreviewImageSession(proposal, this.imageChecks, async ({ revision, mappedKernel }) => {
      if (isRestricted) {
        const endpoints = await (endpointsInUse ??= this.#listEndpointsInUse());
        if (!endpoints.has(toEndpointKey(revision, mappedKernel))) return undefined;
      }
      return this.imageChecks.checkImageOnce(revision, mappedKernel);
    });
  }

  /** The endpoints of the images that the applied modules map for their clusters' kernels. */
  async #listEndpointsInUse(): Promise<Set<string>> {
    const endpoints = new Set<string>();
    for (const { name, revision } of [...this.desiredModules.values()]) {
      if (!revision) continue;
      await this.scheduler.forEach([...this.fleetStatus.getCounters(name).kernels.keys()], (kernel) => {
        const mappedKernel = revision.getMappedKernel(kernel);
        if (mappedKernel) endpoints.add(toEndpointKey(revision, mappedKernel));
      });
    }
    return endpoints;
  }
}

/** Includes the Secret and the TLS settings, so that a proposal cannot send a login over a weaker connection. */
function toEndpointKey(revision: Revision, mappedKernel: MappedKernel): string {
  const { image, secret, tls } = toRegistryQuery(revision, mappedKernel);
  return JSON.stringify([parseReference(image)?.registry, secret, !!tls.insecure, !!tls.insecureSkipTLSVerify]);
}

/** The image results of one preview. Other modules' results are the live ones. */
export class PreviewImageSession {
  readonly #results = new Map<MappedKernel, ImageCheckResult>();
  readonly #requests = new Map<MappedKernel, ImageCheckRequest>();
  readonly #uncheckedImages = new Set<string>();
  #assumesImagesExist = false;

  constructor(
    private readonly proposal: DesiredModule,
    private readonly liveChecks: Pick<ImageChecks, 'getResult'>,
    private readonly checkImage: CheckImage,
  ) {}

  getResult(request: ImageCheckRequest, now: number): ImageCheckResult {
    if (request.module !== this.proposal) return this.liveChecks.getResult(request, now);
    return this.#assumesImagesExist ? IMAGE_EXISTS : (this.#results.get(request.mappedKernel) ?? CHECKING_RESULT);
  }

  /** Returns whether some of `requests` has no result until `runRequestedChecks` resolves. */
  requestChecks(requests: ImageCheckRequest[]): boolean {
    if (this.#assumesImagesExist) return false;
    const pendingRequests = requests.filter(
      ({ module, mappedKernel }) => module === this.proposal && !this.#results.has(mappedKernel),
    );
    for (const request of pendingRequests) this.#requests.set(request.mappedKernel, request);
    return pendingRequests.length > 0;
  }

  async runRequestedChecks(): Promise<void> {
    const checks = [...this.#requests].map(async ([mappedKernel, request]) => {
      const result = await this.checkImage(request);
      if (!result) this.#uncheckedImages.add(mappedKernel.image);
      this.#results.set(mappedKernel, result ?? IMAGE_EXISTS);
    });
    this.#requests.clear();
    await Promise.all(checks);
  }

  assumeImagesExist(): void {
    this.#assumesImagesExist = true;
  }

  listUnavailableImages(): ModulePreview['unavailableImages'] {
    const messagesByImage = new Map<string, string>();
    for (const [{ image }, result] of this.#results)
      if ('message' in result) messagesByImage.set(image, result.message);
    return [...messagesByImage].map(([image, message]) => ({ image, message }));
  }

  listWarnings(): ValidationIssue[] {
    if (this.#uncheckedImages.size === 0) return [];
    const images = sanitizeText(formatList([...this.#uncheckedImages]));
    const cause =
      'without the update permission, only a registry that an applied module uses, with the same imageRepoSecret and registryTLS, is contacted';
    return [
      {
        field: 'spec.moduleSpec.moduleLoader.container',
        message: `${images} not checked, and assumed to exist: ${cause}`,
      },
    ];
  }
}
