import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { describeEdit } from '#fleet/inventory/authorship.js';
import type { RevisionEdit } from '#fleet/inventory/revision-edit.js';
import { OWNER_LABEL } from '#fleet/model/names.js';
import type { RevisionRecord } from '#fleet/observation.js';
import type { DesiredModule } from '#fleet/plan/desired-module.js';
import { resolveRevision } from '#fleet/plan/resolve-revision.js';
import type { Revision } from '#fleet/plan/revision.js';
import { DecodeError } from '#fleet/rollout/codec/format.js';
import { decodeEdit, EDIT_ANNOTATION, encodeEdit } from '#fleet/rollout/codec/revision-edit.js';
import { decodeRevision, encodeRevision } from '#fleet/rollout/codec/revision.js';
import { addRevisionVersions } from '#fleet/rollout/revision-labels.js';
import { ServiceError } from '#fleet/service-error.js';
import type { Informer } from '#kube/cache/informer.js';
import { ignoreNotFound, type WriteOptions } from '#kube/client/api.js';
import { CONTROLLER_REVISIONS } from '#kube/client/resources.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { buildOwnedMetadata, getOwnerName, type OwnedObject } from './ownership.js';

/** The number of most recent revisions to keep. Older ones are kept only while they are in use. */
const REVISION_HISTORY_LIMIT = 10;

/** On a ControllerRevision: the `specId` of the module when the revision was stored or adopted. */
const SPEC_ID_ANNOTATION = 'modfleet.io/spec-id';

interface ControllerRevision extends OwnedObject {
  apiVersion?: string;
  kind?: string;
  revision: number;
  data: unknown;
}

export interface StoredRevision extends OwnedObject {
  sequenceNumber: number;
  edit: RevisionEdit;
  /** Undefined if `data` cannot be decoded, or its hash does not match the object's name. */
  revision: Revision | undefined;
}

/** Each module's revisions, as ControllerRevisions, so that a cluster can stay on an old one or roll back to it. */
@Injectable()
export class RevisionStore extends EventEmitter<{ changed: [module: string] }> {
  readonly #informer: Informer<ControllerRevision, StoredRevision>;
  /** By module name. Most recent first. */
  readonly #histories = new Map<string, readonly StoredRevision[]>();

  constructor(
    private readonly config: ControllerConfig,
    private readonly informers: Informers,
    private readonly clock: Clock,
  ) {
    super();
    this.#informer = informers.registerInformer<ControllerRevision, StoredRevision>(CONTROLLER_REVISIONS, {
      scope: { namespace: config.namespace, labelSelector: OWNER_LABEL },
      transform: (object) => ({
        metadata: object.metadata,
        sequenceNumber: object.revision,
        edit: decodeEdit(object.metadata),
        revision: this.#decodeObject(object),
      }),
      onChange: (currentRevision, previousRevision) => {
        if (previousRevision)
          this.#updateHistory(previousRevision, (history) => history.filter((entry) => entry !== previousRevision));
        if (currentRevision) this.#updateHistory(currentRevision, (history) => [...history, currentRevision]);
        this.emit('changed', getOwnerName((currentRevision ?? previousRevision)!));
      },
    });
  }

  /** The module's latest revision if it has this `id`, else the stored one. */
  get(module: DesiredModule, id: string): Revision | undefined {
    return id === module.revision?.id ? module.revision : this.#getStoredRevision(module, id);
  }

  isStored(module: DesiredModule, id: string): boolean {
    return this.#getStoredRevision(module, id) !== undefined;
  }

  /** Returns `module` with the ID under which its latest revision is stored, if that differs. */
  resolveModule(module: DesiredModule): DesiredModule {
    if (!module.revision) return module;
    const specIds = this.listHistory(module).flatMap(({ metadata, revision }) => {
      const specId = metadata.annotations?.[SPEC_ID_ANNOTATION];
      return revision && specId ? [[revision.id, specId] as const] : [];
    });
    const revision = resolveRevision(module.revision, {
      getRevision: (id) => this.#getStoredRevision(module, id),
      specIds: new Map(specIds),
    });
    return revision === module.revision ? module : { ...module, revision };
  }

  /** Whether the module's latest revision is stored, but by a release that recorded no `specId`. */
  needsAdoption(module: DesiredModule, { id }: Revision): boolean {
    const storedRevision = this.#informer.get(toObjectName(module.name, id), this.config.namespace);
    return storedRevision !== undefined && !storedRevision.metadata.annotations?.[SPEC_ID_ANNOTATION];
  }

  /** Records the spec that `revision` identifies, so that `resolveModule` detects the next edit. */
  async adoptRevision(module: DesiredModule, revision: Revision, writeOptions: WriteOptions): Promise<void> {
    const { api, namespace } = this.config;
    const objectRef = { name: toObjectName(module.name, revision.id), namespace };
    const patch = { metadata: { annotations: { [SPEC_ID_ANNOTATION]: revision.specId } } };
    this.#informer.upsert(await api.patch<ControllerRevision>(CONTROLLER_REVISIONS, objectRef, patch, writeOptions));
  }

  /** Whether an edit has returned the module to a `revision` that was stored before another one. */
  isReverted(module: DesiredModule, { id }: Revision): boolean {
    return this.listHistory(module).find(({ revision }) => revision)?.revision?.id !== id;
  }

  /** Makes the stored `revision` the most recent one, and records the edit that restored it. */
  async recordRevert(module: DesiredModule, revision: Revision, writeOptions: WriteOptions): Promise<void> {
    const { api, namespace } = this.config;
    const objectRef = { name: toObjectName(module.name, revision.id), namespace };
    const patch = {
      metadata: { annotations: { [EDIT_ANNOTATION]: encodeEdit(this.#describeEdit(module, revision)) } },
      revision: this.#getNextSequenceNumber(module),
    };
    this.#informer.upsert(await api.patch<ControllerRevision>(CONTROLLER_REVISIONS, objectRef, patch, writeOptions));
  }

  /** Appends its version to each of the module's revision IDs in `message`. */
  addVersions(module: DesiredModule, message: string): string {
    return addRevisionVersions(message, (id) => this.get(module, id)?.version);
  }

  /** Most recent first. */
  listRecords(module: DesiredModule): RevisionRecord[] {
    return this.listHistory(module).flatMap(({ revision, edit }) =>
      revision ? [{ ...edit, revision: revision.id, content: revision.data }] : [],
    );
  }

  /** Most recent first. */
  listHistory(module: Pick<DesiredModule, 'name'>): readonly StoredRevision[] {
    return this.#histories.get(module.name) ?? [];
  }

  /** Stores a `revision` for which `isStored` is false. `data` is immutable, so an object of its name is deleted first. */
  async saveRevision(module: DesiredModule, revision: Revision, writeOptions: WriteOptions): Promise<void> {
    const { api, namespace } = this.config;
    const name = toObjectName(module.name, revision.id);
    const edit = encodeEdit(this.#describeEdit(module, revision));
    const conflictingRevision = this.#informer.get(name, namespace);
    if (conflictingRevision) await this.#deleteObject(conflictingRevision, writeOptions);
    const object: ControllerRevision = {
      apiVersion: 'apps/v1',
      kind: 'ControllerRevision',
      metadata: {
        ...buildOwnedMetadata(module, name, namespace),
        annotations: { [SPEC_ID_ANNOTATION]: revision.specId, [EDIT_ANNOTATION]: edit },
      },
      revision: this.#getNextSequenceNumber(module),
      data: encodeRevision(revision),
    };
    // Server-side apply makes the API server serialize `data`. After a POST, its own patches, such as the garbage
    // collector's, would re-serialize that immutable field differently and be rejected.
    this.#informer.upsert(await api.apply(CONTROLLER_REVISIONS, object, writeOptions));
    const storedRevision = this.#informer.get(name, namespace);
    if (storedRevision && !storedRevision.revision) {
      throw new ServiceError(
        'conflict',
        `The data of ControllerRevision ${namespace}/${name} was mutated on admission.`,
      );
    }
  }

  /** Deletes the revisions beyond the history limit, except `revisionsInUse`. */
  async pruneRevisions(
    module: DesiredModule,
    revisionsInUse: ReadonlySet<string | undefined>,
    writeOptions: WriteOptions,
  ): Promise<void> {
    for (const storedRevision of this.listHistory(module).slice(REVISION_HISTORY_LIMIT)) {
      if (!storedRevision.revision || !revisionsInUse.has(storedRevision.revision.id))
        await this.#deleteObject(storedRevision, writeOptions);
    }
  }

  #updateHistory(object: OwnedObject, editHistory: (history: readonly StoredRevision[]) => StoredRevision[]): void {
    const name = getOwnerName(object);
    const history = editHistory(this.listHistory({ name })).sort(
      (a, b) => b.sequenceNumber - a.sequenceNumber || a.metadata.name.localeCompare(b.metadata.name),
    );
    if (history.length > 0) this.#histories.set(name, history);
    else this.#histories.delete(name);
  }

  #getNextSequenceNumber(module: DesiredModule): number {
    return (this.listHistory(module)[0]?.sequenceNumber ?? 0) + 1;
  }

  #describeEdit(module: DesiredModule, revision: Revision): RevisionEdit {
    const { modules, policies, fieldManagers } = this.informers;
    const [previousRevision] = this.listHistory(module);
    const isPolicyEdit = previousRevision?.revision?.moduleId === revision.moduleId;
    const object = (isPolicyEdit ? policies : modules).get(module.name);
    return describeEdit({
      object,
      fieldManager: object && fieldManagers.get(object),
      previousEdit: previousRevision?.edit,
      signingKey: this.config.readSigningKey?.(),
      now: this.clock.now(),
    });
  }

  #getStoredRevision(module: DesiredModule, id: string): Revision | undefined {
    const storedRevision = this.#informer.get(toObjectName(module.name, id), this.config.namespace);
    return storedRevision?.revision;
  }

  #decodeObject({ metadata: { name }, data }: ControllerRevision): Revision | undefined {
    try {
      const revision = decodeRevision(data);
      if (name === toObjectName(revision.name, revision.id)) return revision;
      throw new DecodeError('malformed', `the hash of data is ${revision.id}, which does not match metadata.name`);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.config.log.warn(`Cannot decode ControllerRevision ${this.config.namespace}/${name}: ${error.message}`);
      return undefined;
    }
  }

  async #deleteObject(
    { metadata: { name, namespace, uid = '' } }: StoredRevision,
    writeOptions: WriteOptions,
  ): Promise<void> {
    await this.config.api
      .delete(CONTROLLER_REVISIONS, { name, namespace }, { uid }, writeOptions)
      .catch(ignoreNotFound);
  }
}

function toObjectName(module: string, revisionId: string): string {
  return `modfleet-${module}-${revisionId}`;
}
