import type { ModuleSpec } from '../model/module.js';
import { getEligibility } from './eligibility.js';
import type { NodeInfo } from './input.js';
import { isLoss, type DepartureGroup, type DepartureReason, type ModuleReport, type NodeState } from './report.js';
import { hashModuleSpec } from './spec-hash.js';

/** Every departure is retained for at least this long. */
export const DEPARTURE_RETENTION_MS = 24 * 3600_000;
/** A recorded node loss has no time limit, so this many older losses, and as many deliberate departures, stay in every report. */
const MAX_OLD_DEPARTURES = 5;
/** A node in one of these states may not match the Module. */
const INACTIVE_STATES: readonly NodeState[] = ['Excluded', 'NotReady', 'Unloading'];

interface Departure {
  reason: DepartureReason;
  leftAt: number;
}

/** Which nodes one Module matches, and which it has stopped matching. */
export interface Membership {
  spec: ModuleSpec;
  matchingNodeNames: ReadonlySet<string>;
  departures: ReadonlyMap<string, Departure>;
}

/** Returns the membership that follows `previousMembership`, given the Module's current `spec` and all of the spoke's `nodes`. */
export function updateMembership(
  previousMembership: Membership | undefined,
  spec: ModuleSpec,
  nodes: readonly NodeInfo[],
  now: number,
): Membership {
  const nodesByName = new Map(nodes.map((node) => [node.name, node]));
  const matchingNodeNames = new Set(
    nodes.filter((node) => getEligibility(node, spec) === 'Matching').map(({ name }) => name),
  );
  const departures = new Map<string, Departure>();
  if (!previousMembership) return { spec, matchingNodeNames, departures };

  for (const [name, { reason, leftAt }] of previousMembership.departures) {
    if (matchingNodeNames.has(name)) continue;
    // A loss still counts if the node is then cordoned or deleted. A node that is uncordoned but not Ready becomes a loss.
    const node = nodesByName.get(name);
    const isNotReady = node && getEligibility(node, spec) === 'NotReady';
    departures.set(name, { reason: isNotReady ? 'NotReady' : reason, leftAt });
  }
  for (const name of previousMembership.matchingNodeNames.difference(matchingNodeNames)) {
    departures.set(name, { reason: getDepartureReason(nodesByName.get(name), previousMembership.spec), leftAt: now });
  }
  pruneDepartures(departures, now);
  return { spec, matchingNodeNames, departures };
}

function pruneDepartures(departures: Map<string, Departure>, now: number): void {
  const oldEntries = [...departures]
    .filter(([, { leftAt }]) => now - leftAt > DEPARTURE_RETENTION_MS)
    .sort(([, a], [, b]) => b.leftAt - a.leftAt);
  for (const entries of Map.groupBy(oldEntries, ([, departure]) => isLoss(departure)).values())
    for (const [name] of entries.slice(MAX_OLD_DEPARTURES)) departures.delete(name);
}

/**
 * The membership in the last `report` of an earlier agent. It omits a node whose departure since then has an unknown
 * reason: one that is not in `nodes` may have failed before its deletion, and an edit of `spec` may have deselected any.
 */
export function restoreMembership(report: ModuleReport, spec: ModuleSpec, nodes: readonly NodeInfo[]): Membership {
  const groups = report.specHash === hashModuleSpec(spec) ? report.groups : [];
  const matchingNames = groups.filter(({ state }) => !INACTIVE_STATES.includes(state)).flatMap(({ names }) => names);
  const departures = report.departures.flatMap(({ names, reason, leftAt }) =>
    names.map((name) => [name, { reason, leftAt }] as const),
  );
  return {
    spec,
    matchingNodeNames: new Set(matchingNames).intersection(new Set(nodes.map(({ name }) => name))),
    departures: new Map(departures),
  };
}

function getDepartureReason(node: NodeInfo | undefined, previousSpec: ModuleSpec): DepartureReason {
  if (!node) return 'Deleted';
  const eligibility = getEligibility(node, previousSpec);
  if (eligibility === 'Matching') return 'Deselected';
  return eligibility === 'NotSelected' ? 'Relabelled' : eligibility;
}

/** Returns the newest departures first. */
export function groupDepartures({ departures }: Membership): DepartureGroup[] {
  const groups = Map.groupBy(departures, ([, { reason, leftAt }]) => `${reason} ${leftAt}`);
  return [...groups.values()]
    .map((members) => ({ ...members[0]![1], count: members.length, names: members.map(([name]) => name).sort() }))
    .sort((a, b) => b.leftAt - a.leftAt);
}
