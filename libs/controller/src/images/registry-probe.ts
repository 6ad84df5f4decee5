import { readFileSync } from 'node:fs';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { RegistryTls } from '#fleet/model/module.js';
import { IMAGE_EXISTS, type ImageCheckResult } from '#fleet/plan/image-check-result.js';
import { formatList, sanitizeText } from '#fleet/text.js';
import type { KubeObject } from '#kube/client/api.js';
import { SECRETS } from '#kube/client/resources.js';
import { RegistryClient } from '#registry/client.js';
import { parsePullSecret, type RegistryCredential } from '#registry/keyring.js';
import type { LookupResult } from '#registry/lookup.js';
import { applyMirrors, parseReference, type Mirrors } from '#registry/reference.js';
import { ControllerConfig } from '../controller-config.js';
import { SKIP_CHECK_HINT, createMissingResult, createPendingResult } from './results.js';

export interface RegistrySettings {
  caFile?: string;
  proxy?: string;
  mirrors: Mirrors;
  pullSecret?: string;
}

/** Every input that the result of a registry lookup depends on. */
export interface RegistryQuery {
  image: string;
  /** The module's `imageRepoSecret`. */
  secret: string | undefined;
  tls: RegistryTls;
  /** The architecture of the kernel, if its release names one. */
  architecture: string | undefined;
}

interface PullSecret {
  credentials: RegistryCredential[];
  /** Why `credentials` is empty. It does not fail the check, because the image may be public. */
  loadError?: string;
}

/** Looks an image up in its registry, and converts the response to a result with a message for the operator. */
@Injectable()
export class RegistryProbe implements OnModuleDestroy {
  readonly #client: RegistryClient;
  /** A Secret is read at most once a second, however many images use it. */
  readonly #secrets = new LRUCache<string, Promise<PullSecret>>({
    max: 100,
    ttl: 1000,
    memoMethod: (name) => this.#readSecret(name),
  });

  constructor(private readonly config: ControllerConfig) {
    const { caFile, proxy } = config.images.registry;
    this.#client = new RegistryClient({ ca: caFile && readFileSync(caFile, 'utf8'), proxy });
  }

  /** Never rejects. */
  async checkImage(query: RegistryQuery): Promise<ImageCheckResult> {
    const result = await (this.config.images.probe?.checkImage(query) ?? this.#lookUpImage(query));
    return result.status === 'pending' ? { ...result, hasLookupFailed: true } : result;
  }

  async #lookUpImage(query: RegistryQuery): Promise<ImageCheckResult> {
    const { registry } = this.config.images;
    const { image, secret, tls, architecture } = query;
    const originalReference = parseReference(image);
    if (!originalReference)
      return createMissingResult(`"${sanitizeText(image, 300)}" is not a valid image name: correct containerImage`);
    const reference = applyMirrors(originalReference, registry.mirrors);
    if (!reference) return createPendingResult(`MODFLEET_REGISTRY_MIRRORS maps the image ${image} to an invalid name`);
    const secretNames = [secret, registry.pullSecret].flatMap((name) => name || []);
    const secrets = await Promise.all(secretNames.map((name) => this.#secrets.memo(name)));
    const credentials = secrets.flatMap((pullSecret) => pullSecret.credentials);
    return this.#toResult(
      await this.#client.findImage(reference, tls, credentials, architecture),
      query,
      reference.registry,
      secrets,
    );
  }

  /** Does not wait, so that an unresponsive registry cannot delay the shutdown. */
  onModuleDestroy(): void {
    void this.#client.close();
  }

  async #readSecret(name: string): Promise<PullSecret> {
    const { api, namespace } = this.config;
    const createUnusableSecret = (cause: string): PullSecret => ({
      credentials: [],
      loadError: `the Secret ${namespace}/${name} ${cause}`,
    });
    try {
      const secret = await api.get<KubeObject & { data?: Record<string, string> }>(SECRETS, { namespace, name });
      if (!secret) return createUnusableSecret('does not exist on the hub');
      const credentials = parsePullSecret(secret.data ?? {});
      return credentials ? { credentials } : createUnusableSecret('has no valid .dockerconfigjson');
    } catch (error) {
      return createUnusableSecret(`could not be read (${sanitizeText((error as Error).message, 200)})`);
    }
  }

  #toResult(
    lookupResult: LookupResult,
    { image, architecture }: RegistryQuery,
    registry: string,
    secrets: PullSecret[],
  ): ImageCheckResult {
    const secretErrors = secrets.map(({ loadError }) => (loadError ? `, and ${loadError}` : '')).join('');
    switch (lookupResult.outcome) {
      case 'found':
        return IMAGE_EXISTS;
      case 'absent':
        return createMissingResult(
          `The image ${image} is not in ${registry}${secretErrors}. Push it, or set MODFLEET_REGISTRY_MIRRORS if spokes pull it from a mirror. ${SKIP_CHECK_HINT}`,
        );
      case 'wrongArchitecture':
        return createMissingResult(
          `The image ${image} is for ${formatList(lookupResult.architectures)}, and the kernel is ${architecture}. Push it for ${architecture}, or map the kernel to another image. ${SKIP_CHECK_HINT}`,
        );
      case 'denied':
        return createPendingResult(
          `${registry} denied access to the image ${image}: ${lookupResult.cause}${secretErrors}. Check the repository's name, and that imageRepoSecret or MODFLEET_REGISTRY_PULL_SECRET names a Secret for it in the hub's namespace ${this.config.namespace}. ${SKIP_CHECK_HINT}`,
          'access denied',
        );
      case 'failed':
      case 'tlsFailed':
        return createPendingResult(
          `The lookup of the image ${image} in ${registry} failed: ${lookupResult.cause}. See registryTLS, MODFLEET_REGISTRY_CA_FILE, MODFLEET_REGISTRY_PROXY and MODFLEET_REGISTRY_MIRRORS. ${SKIP_CHECK_HINT}`,
          lookupResult.outcome === 'tlsFailed' ? 'TLS error' : undefined,
        );
    }
  }
}
