import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import type { Finding } from '#fleet/health/health.js';
import { parseTargetKey } from '#fleet/observation.js';
import type { WorkAction } from '#fleet/plan/decision.js';

export interface WriteFailure {
  actionId: string;
  /** Undefined for a transient error, which does not block the target. */
  finding: Finding | undefined;
}

/** By target key: the last write that failed and awaits its retry. */
@Injectable()
export class WriteFailureStore extends EventEmitter<{ changed: [module: string, cluster: string] }> {
  readonly #failures = new Map<string, WriteFailure>();

  get(key: string): WriteFailure | undefined {
    return this.#failures.get(key);
  }

  set(key: string, action: WorkAction, finding: Finding | undefined): void {
    this.#failures.set(key, { actionId: getActionId(action), finding });
    this.emit('changed', ...parseTargetKey(key));
  }

  delete(key: string): void {
    if (this.#failures.delete(key)) this.emit('changed', ...parseTargetKey(key));
  }

  /** Discards the failure unless it is of `plannedAction`. Emits nothing, because the caller is reconciling `key`. */
  discardObsoleteFailure(key: string, plannedAction: WorkAction | undefined): void {
    const failure = this.#failures.get(key);
    if (failure && failure.actionId !== (plannedAction && getActionId(plannedAction))) this.#failures.delete(key);
  }
}

function getActionId(action: WorkAction): string {
  if (action.type === 'delete') return 'delete';
  const { revision, content } = action.desiredWork.rendering;
  return `${revision.id} ${content.manifestsHash}`;
}
