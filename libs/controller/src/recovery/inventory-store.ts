import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { BACKUP_LABEL, INVENTORY_LABEL } from '#fleet/model/names.js';
import type { ObjectMeta } from '#fleet/model/object.js';
import {
  decodeInventory,
  EMPTY_INVENTORY,
  encodeInventory,
  type Inventory,
  type InventoryData,
} from '#fleet/recovery/inventory.js';
import { DecodeError } from '#fleet/rollout/codec/format.js';
import type { Informer } from '#kube/cache/informer.js';
import type { WriteOptions } from '#kube/client/api.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';

/** OCM's grace period for a missing work. */
const RESTORE_TIMEOUT_MS = 3_600_000;

interface ConfigMap {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
  data?: InventoryData;
}

interface StoredInventory {
  metadata: ObjectMeta;
  inventory: Inventory;
}

interface InventoryEvents {
  changed: [module: string];
  /** The module's restored entries changed. */
  targetsAffected: [module: string];
}

/** The revision of each module's works, in a ConfigMap that a backup includes. */
@Injectable()
export class InventoryStore extends EventEmitter<InventoryEvents> {
  readonly #informer: Informer<ConfigMap, StoredInventory>;

  constructor(
    private readonly config: ControllerConfig,
    informers: Informers,
  ) {
    super();
    this.#informer = informers.registerInformer<ConfigMap, StoredInventory>(CONFIG_MAPS, {
      scope: { namespace: config.namespace, labelSelector: INVENTORY_LABEL },
      transform: (configMap) => this.#decodeConfigMap(configMap),
      onChange: (currentEntry, previousEntry) => {
        const module = (currentEntry ?? previousEntry)!.metadata.labels?.[INVENTORY_LABEL] ?? '';
        this.emit('changed', module);
        const [currentRevisions, previousRevisions] = [currentEntry, previousEntry].map(
          (entry) => (entry?.inventory ?? EMPTY_INVENTORY).restoredRevisions,
        );
        if (!isDeepStrictEqual(currentRevisions, previousRevisions)) this.emit('targetsAffected', module);
      },
    });
  }

  get(module: string): Inventory {
    return this.#getEntry(module)?.inventory ?? EMPTY_INVENTORY;
  }

  /** When the recovery of a restored inventory must have ended. */
  getRestoreDeadline(module: string): number {
    return (Date.parse(this.getMetadata(module)?.creationTimestamp ?? '') || 0) + RESTORE_TIMEOUT_MS;
  }

  getMetadata(module: string): ObjectMeta | undefined {
    return this.#getEntry(module)?.metadata;
  }

  /** Fails with a 409 if the ConfigMap differs from the cached one. */
  async saveInventory(module: string, inventory: Inventory, writeOptions: WriteOptions): Promise<void> {
    const { api } = this.config;
    // The data contains the ConfigMap's UID, so the ConfigMap is created first.
    const { metadata } =
      this.#getEntry(module) ?? (await api.create(CONFIG_MAPS, this.#buildEmptyConfigMap(module), writeOptions));
    const configMap = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata,
      data: encodeInventory(inventory, metadata.uid!),
    };
    this.#informer.upsert(await api.replace<ConfigMap>(CONFIG_MAPS, configMap, writeOptions));
  }

  #getEntry(module: string): StoredInventory | undefined {
    return this.#informer.get(toConfigMapName(module), this.config.namespace);
  }

  #buildEmptyConfigMap(module: string): ConfigMap {
    const labels = { [INVENTORY_LABEL]: module, [BACKUP_LABEL]: '' };
    const metadata = { name: toConfigMapName(module), namespace: this.config.namespace, labels };
    return { apiVersion: 'v1', kind: 'ConfigMap', metadata };
  }

  /** An unreadable inventory counts as empty, and is written again from the works. */
  #decodeConfigMap({ metadata, data = {} }: ConfigMap): StoredInventory {
    try {
      return { metadata, inventory: decodeInventory(data, metadata.uid!) };
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.config.log.warn(`Cannot decode ConfigMap ${metadata.namespace}/${metadata.name}: ${error.message}`);
      return { metadata, inventory: EMPTY_INVENTORY };
    }
  }
}

function toConfigMapName(module: string): string {
  return `modfleet-inventory-${module}`;
}
