import { Injectable } from '@nestjs/common';
import { Clock } from '#kube/workqueue/clock.js';
import type { ReconcileResult } from '#kube/workqueue/work-queue.js';
import { RegistryCheckStore } from './registry-check-store.js';
import { RegistryProbe } from './registry-probe.js';
import { getRetryDelayMs, REGISTRY_REFRESH_MS } from './timing.js';

/** Looks one image up in its registry, and stores the result. */
@Injectable()
export class RegistryCheckReconciler {
  constructor(
    private readonly clock: Clock,
    private readonly store: RegistryCheckStore,
    private readonly probe: RegistryProbe,
  ) {}

  async reconcile(key: string): Promise<ReconcileResult> {
    const check = this.store.beginCheck(key);
    if (!check) return {};
    const result = await this.probe.checkImage(check.query);
    const now = this.clock.now();
    this.store.completeCheck(check, result, now);
    const delayMs = result.status === 'exists' ? REGISTRY_REFRESH_MS : getRetryDelayMs(check.failureCount - 1);
    return { requeueAt: now + delayMs };
  }
}
