import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';
import { PLACEMENT_DECISIONS } from '#fleet/model/names.js';
import { filterRecords, type Manifest } from '#fleet/model/object.js';
import type { PolicySpec } from '#fleet/model/policy.js';
import { Informers } from '../informers.js';
import { DesiredModuleStore } from '../target/desired-module-store.js';

const PLACEMENT_LABEL = 'cluster.open-cluster-management.io/placement';

type PlacementRef = NonNullable<PolicySpec['placementRef']>;

interface PlacementDecision extends Manifest {
  status?: { decisions?: { clusterName: string }[] };
}

interface DecisionView {
  placementKey: string;
  /** Undefined until OCM writes the status. */
  clusters: string[] | undefined;
}

/** The clusters that each OCM Placement selects. Emits `changed` for each module that references a changed Placement. */
@Injectable()
export class PlacementStore extends EventEmitter<{ changed: [module: string] }> {
  readonly #decisionsByPlacement = new Map<string, Set<DecisionView>>();
  /** A cache of the union of each Placement's decisions. */
  readonly #clustersByPlacement = new Map<string, Set<string>>();

  constructor(
    informers: Informers,
    private readonly desiredModules: DesiredModuleStore,
  ) {
    super();
    informers.registerInformer<PlacementDecision, DecisionView>(PLACEMENT_DECISIONS, {
      isOptional: true,
      scope: { labelSelector: PLACEMENT_LABEL },
      transform: ({ metadata, status }) => ({
        placementKey: toPlacementKey({ namespace: metadata.namespace, name: metadata.labels?.[PLACEMENT_LABEL] }),
        clusters: status && filterRecords(status.decisions).map(({ clusterName }) => clusterName),
      }),
      onChange: (currentDecision, previousDecision) => {
        if (previousDecision)
          this.#updateDecisions(previousDecision.placementKey, (decisions) => decisions.delete(previousDecision));
        if (currentDecision?.clusters)
          this.#updateDecisions(currentDecision.placementKey, (decisions) => decisions.add(currentDecision));
      },
    });
  }

  /** Undefined if the Placement has no PlacementDecision with a status. */
  getClusters(ref: PlacementRef): ReadonlySet<string> | undefined {
    const key = toPlacementKey(ref);
    const decisions = this.#decisionsByPlacement.get(key);
    if (!decisions) return undefined;
    return this.#clustersByPlacement.getOrInsertComputed(
      key,
      () => new Set(decisions.values().flatMap(({ clusters }) => clusters ?? [])),
    );
  }

  #updateDecisions(key: string, mutateDecisions: (decisions: Set<DecisionView>) => void): void {
    const decisions = this.#decisionsByPlacement.getOrInsertComputed(key, () => new Set());
    mutateDecisions(decisions);
    if (decisions.size === 0) this.#decisionsByPlacement.delete(key);
    this.#clustersByPlacement.delete(key);
    for (const { name, policy } of this.desiredModules.values()) {
      if (policy?.placementRef && toPlacementKey(policy.placementRef) === key) this.emit('changed', name);
    }
  }
}

function toPlacementKey({ namespace, name }: Partial<PlacementRef>): string {
  return `${namespace}/${name}`;
}
