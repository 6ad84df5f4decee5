import { InventoryReconciler } from './inventory-reconciler.js';
import { InventoryStore } from './inventory-store.js';
import { ProbeQueries } from './probe-queries.js';
import { ProbeReconciler } from './probe-reconciler.js';
import { ProbeStore } from './probe-store.js';
import { RecoveryQueries } from './recovery-queries.js';
import { RetentionReconciler } from './retention-reconciler.js';

export const RECOVERY_PROVIDERS = [
  InventoryStore,
  ProbeStore,
  ProbeQueries,
  RecoveryQueries,
  InventoryReconciler,
  ProbeReconciler,
  RetentionReconciler,
];
