import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { OWNER_LABEL } from '#fleet/model/names.js';
import type { ObjectMeta } from '#fleet/model/object.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { DecodeError } from '#fleet/rollout/codec/format.js';
import {
  buildInboxAnnotations,
  decodeRequests,
  encodeRequests,
  type RequestInbox,
} from '#fleet/rollout/codec/inbox.js';
import { decodeRolloutState, encodeRolloutState, type RolloutStateData } from '#fleet/rollout/codec/state.js';
import { listChangedRemovals } from '#fleet/rollout/removals.js';
import type { ActionRequest } from '#fleet/rollout/report.js';
import { REQUEST_ANNOTATION } from '#fleet/rollout/requests.js';
import { isCompleteWithoutEvidence, type RolloutState } from '#fleet/rollout/state.js';
import { ServiceError } from '#fleet/service-error.js';
import type { Informer } from '#kube/cache/informer.js';
import type { WriteOptions } from '#kube/client/api.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { buildOwnedMetadata, getOwnerName, type OwnedObject } from './ownership.js';

interface ConfigMap extends OwnedObject {
  apiVersion?: string;
  kind?: string;
  data?: RolloutStateData & { requests?: string };
}

/** A cached ConfigMap. Exactly one of `state` and `error` is set. */
interface StoredState extends OwnedObject {
  state?: RolloutState;
  error?: DecodeError;
  inbox: RequestInbox;
  data: ConfigMap['data'];
}

interface RolloutStateEvents {
  changed: [module: string];
  /** The change affects the plan of the target on `cluster`, or of all the module's targets if it is omitted. */
  targetsAffected: [module: string, cluster?: string];
}

/** Each module's rollout state, in a ConfigMap. It outlives the policy, whose deletion thus releases no failed revision. */
@Injectable()
export class RolloutStateStore extends EventEmitter<RolloutStateEvents> {
  readonly #informer: Informer<ConfigMap, StoredState>;

  constructor(
    private readonly config: ControllerConfig,
    informers: Informers,
  ) {
    super();
    this.#informer = informers.registerInformer<ConfigMap, StoredState>(CONFIG_MAPS, {
      scope: { namespace: config.namespace, labelSelector: OWNER_LABEL },
      transform: decodeConfigMap,
      onChange: (currentEntry, previousEntry) => this.#emitChange(currentEntry, previousEntry),
    });
  }

  /** The cached state, or undefined if there is none or it cannot be decoded. */
  get(module: Pick<DesiredModule, 'name'>): RolloutState | undefined {
    return this.#getStoredState(module)?.state;
  }

  /** Like `get`, but throws if the state cannot be decoded: treating it as absent could release a failed revision. */
  getOrThrow(module: DesiredModule): RolloutState | undefined {
    const storedState = this.#getStoredState(module);
    if (!storedState?.error) return storedState?.state;
    const remediation =
      storedState.error.kind === 'unsupportedVersion'
        ? 'Upgrade modfleet to the release that wrote it.'
        : 'Restore it from a backup, or delete it: modfleet then rebuilds the state from the works, and halts if any has an earlier revision.';
    const { name, namespace } = storedState.metadata;
    throw new ServiceError(
      'conflict',
      `Cannot decode ConfigMap ${namespace}/${name}: ${storedState.error.message}. ${remediation}`,
    );
  }

  /** Like `getOrThrow`, but reads the API server, since a standby's informer may lag behind the leader's writes. */
  async fetchState(module: DesiredModule): Promise<RolloutState | undefined> {
    const { api, namespace } = this.config;
    const configMap = await api.get<ConfigMap>(CONFIG_MAPS, { name: toConfigMapName(module), namespace });
    if (configMap) this.#informer.upsert(configMap);
    return this.getOrThrow(module);
  }

  getMetadata(module: string): ObjectMeta | undefined {
    return this.#getStoredState({ name: module })?.metadata;
  }

  getInbox(module: DesiredModule): RequestInbox | undefined {
    return this.#getStoredState(module)?.inbox;
  }

  /** The ConfigMap must be cached. Fails with a 409 if it has changed since. */
  async appendRequest(module: DesiredModule, request: ActionRequest): Promise<void> {
    const { metadata, data, inbox } = this.#getStoredState(module)!;
    const requests = encodeRequests([...inbox.requests, request]);
    const configMap: ConfigMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { ...data, requests } };
    this.#informer.upsert(await this.config.api.replace(CONFIG_MAPS, configMap));
  }

  /**
   * Also empties the inbox. `rejection` is why its last request was rejected. Fails with a 409 if the ConfigMap differs
   * from the cached one, so a former leader overwrites nothing and no request is lost.
   */
  async saveState(
    module: DesiredModule,
    state: RolloutState,
    writeOptions: WriteOptions,
    rejection?: string,
  ): Promise<void> {
    const { api, namespace } = this.config;
    const name = toConfigMapName(module);
    const metadata = this.getMetadata(module.name) ?? buildOwnedMetadata(module, name, namespace);
    const entries = Object.entries({ ...metadata.annotations, ...buildInboxAnnotations(state, rejection) });
    const annotations = Object.fromEntries(
      entries.filter((entry): entry is [string, string] => entry[1] !== undefined),
    );
    const configMap: ConfigMap = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { ...metadata, annotations },
      data: encodeRolloutState(state),
    };
    this.#informer.upsert(await api[metadata.uid ? 'replace' : 'create'](CONFIG_MAPS, configMap, writeOptions));
  }

  #getStoredState(module: Pick<DesiredModule, 'name'>): StoredState | undefined {
    return this.#informer.get(toConfigMapName(module), this.config.namespace);
  }

  #emitChange(currentEntry: StoredState | undefined, previousEntry: StoredState | undefined): void {
    const module = getOwnerName((currentEntry ?? previousEntry)!);
    this.emit('changed', module);
    if (!isDeepStrictEqual(getPlannerInputs(currentEntry), getPlannerInputs(previousEntry))) {
      this.emit('targetsAffected', module);
      return;
    }
    const clusters = listChangedRemovals(currentEntry?.state?.removals, previousEntry?.state?.removals);
    for (const cluster of clusters) this.emit('targetsAffected', module, cluster);
  }
}

function toConfigMapName({ name }: Pick<DesiredModule, 'name'>): string {
  return `modfleet-rollout-${name}`;
}

function decodeConfigMap({ metadata, data }: ConfigMap): StoredState {
  const inbox = { requests: decodeRequests(data?.requests), annotation: metadata.annotations?.[REQUEST_ANNOTATION] };
  try {
    return { metadata, data, inbox, state: decodeRolloutState(data) };
  } catch (error) {
    if (error instanceof DecodeError) return { metadata, data, inbox, error };
    throw error;
  }
}

/** The values that the planner reads for every target of the module. */
function getPlannerInputs(storedState: StoredState | undefined): unknown[] {
  const { result, revision, undoRevision, promotions, isPaused, startedAt } = storedState?.state?.rollout ?? {};
  return [
    storedState?.metadata.uid,
    result?.phase,
    result && revision,
    undoRevision,
    isPaused,
    startedAt,
    storedState?.state?.takeoverModuleId,
    storedState?.state?.selection,
    storedState?.state?.rollout.skippedClusters,
    promotions,
    storedState?.state && isCompleteWithoutEvidence(storedState.state),
  ];
}
