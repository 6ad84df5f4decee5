import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { PROBE_LABEL, WORKS } from '#fleet/model/names.js';
import { filterRecords, type ObjectMeta } from '#fleet/model/object.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { toTargetKey } from '#fleet/observation.js';
import type { TargetDecision } from '#fleet/plan/decision.js';
import { getProbeName, hasProbeFoundModule, needsProbe } from '#fleet/recovery/adoption.js';
import type { Informer } from '#kube/cache/informer.js';
import { Clock } from '#kube/workqueue/clock.js';
import { Informers } from '../informers.js';

export interface ProbeView {
  module: string;
  metadata: Pick<ObjectMeta, 'name' | 'namespace' | 'uid' | 'deletionTimestamp'>;
  /** The namespace on the spoke in which the probe reads the Module. */
  spokeNamespace: string | undefined;
  /** Undefined until the work agent has reported. */
  hasFoundModule: boolean | undefined;
}

interface ProbeRequest {
  spokeNamespace: string;
  /** Whether a delivery waits for the result. */
  isUrgent: boolean;
  requestedAt: number;
}

interface ProbeEvents {
  /** The target's probe, or its need for one, changed. */
  changed: [module: string, cluster: string];
  resultChanged: [module: string, cluster: string];
}

/** The works that check whether a cluster already has a Module, and the targets that need one. */
@Injectable()
export class ProbeStore extends EventEmitter<ProbeEvents> {
  readonly informer: Informer<ManifestWork, ProbeView>;
  /** By target key. */
  readonly #requests = new Map<string, ProbeRequest>();

  constructor(
    private readonly clock: Clock,
    informers: Informers,
  ) {
    super();
    this.informer = informers.registerInformer(WORKS, {
      scope: { labelSelector: PROBE_LABEL },
      transform: toProbeView,
      onChange: (currentProbe, previousProbe) => {
        const { module, metadata } = (currentProbe ?? previousProbe)!;
        this.emit('changed', module, metadata.namespace!);
        if (currentProbe?.hasFoundModule !== previousProbe?.hasFoundModule)
          this.emit('resultChanged', module, metadata.namespace!);
      },
    });
  }

  getProbe(module: string, cluster: string): ProbeView | undefined {
    return this.informer.get(getProbeName(module), cluster);
  }

  getRequest(module: string, cluster: string): ProbeRequest | undefined {
    return this.#requests.get(toTargetKey(module, cluster));
  }

  /** The targets that have or need a probe. */
  listTargetKeys(): string[] {
    const probedKeys = [...this.informer.values()].map(({ module, metadata }) =>
      toTargetKey(module, metadata.namespace!),
    );
    return [...probedKeys, ...this.#requests.keys()];
  }

  /** Records the result of a target's reconcile. `decision` is undefined if the target no longer exists. */
  updateTarget(module: string, cluster: string, decision: TargetDecision | undefined): void {
    const spokeNamespace = decision && needsProbe(decision) ? decision.desiredModule!.spokeNamespace : undefined;
    if (spokeNamespace === undefined && this.#requests.size === 0) return;
    const key = toTargetKey(module, cluster);
    const request = this.#requests.get(key);
    const isUrgent = !!(decision?.plan.awaitsProbe ?? decision?.latestPlan?.awaitsProbe);
    if (request?.spokeNamespace === spokeNamespace && (!request || request.isUrgent === isUrgent)) return;
    if (spokeNamespace === undefined) this.#requests.delete(key);
    else this.#requests.set(key, { spokeNamespace, isUrgent, requestedAt: this.clock.now() });
    this.emit('changed', module, cluster);
  }
}

function toProbeView(work: ManifestWork): ProbeView {
  const { name, namespace, uid, deletionTimestamp, labels } = work.metadata;
  return {
    module: labels?.[PROBE_LABEL] ?? '',
    metadata: { name, namespace, uid, deletionTimestamp },
    spokeNamespace: filterRecords(work.spec?.workload?.manifests)[0]?.metadata?.namespace,
    hasFoundModule: deletionTimestamp === undefined ? hasProbeFoundModule(work) : undefined,
  };
}
