import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { POLICIES } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import {
  buildPolicyStatus,
  getPolicyStatus,
  type PolicyStatus,
  type PolicyStatusInput,
} from '#fleet/rollout/policy-status.js';
import type { WriteOptions } from '#kube/client/api.js';
import { Clock } from '#kube/workqueue/clock.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';

/** The minimum interval before a write that changes only progress counts, which change with every cluster. */
const PROGRESS_WRITE_INTERVAL_MS = 5000;

/** Patches the status of each ModulePolicy. */
@Injectable()
export class PolicyStatusWriter {
  readonly #lastWriteTimes = new Map<string, number>();

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly informers: Informers,
  ) {}

  /** Returns the time at which a deferred write is due, or Infinity if none is. */
  async writeStatus(name: string, input: PolicyStatusInput, writeOptions: WriteOptions): Promise<number> {
    const policy = this.informers.policies.get(name);
    if (!policy) {
      this.#lastWriteTimes.delete(name);
      return Infinity;
    }
    const currentStatus = getPolicyStatus(policy);
    const desiredStatus = buildPolicyStatus(policy, input, this.clock.now());
    const changedFields = (Object.keys(desiredStatus) as (keyof PolicyStatus)[]).filter(
      (field) => !isDeepStrictEqual(desiredStatus[field], currentStatus[field]),
    );
    if (changedFields.length === 0) return Infinity;
    if (isProgressOnly(changedFields, desiredStatus, currentStatus)) {
      // A process restart resets the soaks of a halted rollout, and so its `passed` count. That needs no write.
      if (desiredStatus.phase === 'Halted') return Infinity;
      const dueAt = (this.#lastWriteTimes.get(name) ?? 0) + PROGRESS_WRITE_INTERVAL_MS;
      if (this.clock.now() < dueAt) return dueAt;
    }

    // In a merge patch, null removes a field.
    const status = Object.fromEntries(changedFields.map((field) => [field, desiredStatus[field] ?? null]));
    const patch = { metadata: { resourceVersion: policy.metadata.resourceVersion }, status };
    this.informers.policies.upsert(
      await this.config.api.patch<Manifest>(POLICIES, { name }, patch, { ...writeOptions, subresource: 'status' }),
    );
    this.#lastWriteTimes.set(name, this.clock.now());
    return Infinity;
  }
}

function isProgressOnly(
  changedFields: (keyof PolicyStatus)[],
  desiredStatus: PolicyStatus,
  currentStatus: PolicyStatus,
): boolean {
  const staysProgressing = [desiredStatus, currentStatus].every(
    ({ conditions }) => conditions?.[0]?.reason === 'Progressing',
  );
  const progressFields = staysProgressing ? ['passed', 'message', 'conditions'] : ['passed'];
  return changedFields.every((field) => progressFields.includes(field));
}
