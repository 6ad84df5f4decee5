/** The input of the upgrade rule, and what it derives for each Module that it manages. */
import { compareByName } from '../collections.js';
import { getExpectedDriver, getVersionLabel } from '../nodes/driver.js';
import { getEligibility, toleratesCordon } from '../nodes/eligibility.js';
import { evaluateNode, getRunningDriver } from '../nodes/evaluate-node.js';
import type { Driver, ModuleInput, ModuleState, NodeInfo, NodeInput } from '../nodes/input.js';
import type { NodeStatus } from '../nodes/report.js';
import type { NodePod } from './drain.js';
import type { UpgradeInstruction, UpgradeInstructions } from './instructions.js';

export interface SpokeState {
  instructions: UpgradeInstructions;
  nodes: readonly NodeInfo[];
  /** Every Module on the spoke, including those that have no instruction. */
  modules: readonly ModuleState[];
  /** The pods of each draining node, listed after its cordon. A drain with no entry does not advance. */
  podsByNode?: ReadonlyMap<string, readonly NodePod[]>;
  now: number;
}

/** One node that a Module selects. */
export interface MemberNode extends NodeInput {
  status: NodeStatus;
  /** Whether the node is Ready, and the Module tolerates its taints. */
  isMatching: boolean;
  hasDriver: boolean;
  expectedDriver: Driver | undefined;
  /** The value of KMM's version label. */
  labelledVersion: string | undefined;
}

/** A Module with `container.version` that has an instruction, or a node whose upgrade is in progress. */
export interface ManagedModule {
  key: string;
  input: ModuleInput;
  version: string;
  instruction: UpgradeInstruction | undefined;
  /** By node name, in the order of their names. */
  members: ReadonlyMap<string, MemberNode>;
}

export const formatModuleKey = ({ namespace, name }: Pick<ModuleInput, 'namespace' | 'name'>): string =>
  `${namespace}/${name}`;

export function hasUpgrades({ instructions, nodes }: Pick<SpokeState, 'instructions' | 'nodes'>): boolean {
  return instructions.modules.length > 0 || nodes.some(({ upgrade }) => upgrade);
}

/** By key, in the order of the keys. */
export function indexManagedModules({ instructions, nodes, modules }: SpokeState): Map<string, ManagedModule> {
  const upgradingModuleKeys = new Set(nodes.map(({ upgrade }) => upgrade?.module));
  const entries = modules.flatMap(({ input, nodes: moduleNodes }) => {
    const key = formatModuleKey(input);
    const version = input.spec.moduleLoader?.container.version;
    const instruction = instructions.modules.find((candidate) => formatModuleKey(candidate) === key);
    if (!version || input.isTerminating || !(instruction || upgradingModuleKeys.has(key))) return [];
    try {
      return [[key, { key, input, version, instruction, members: indexMembers(input, moduleNodes) }] as const];
    } catch {
      // The report omits a Module that cannot be evaluated, and its nodes are released.
      return [];
    }
  });
  return new Map(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}

function indexMembers(module: ModuleInput, nodes: readonly NodeInput[]): Map<string, MemberNode> {
  const driversByKernel = new Map<string, Driver | undefined>();
  const members = new Map<string, MemberNode>();
  for (const node of nodes.toSorted(compareByName)) {
    const expectedDriver = driversByKernel.getOrInsertComputed(node.kernel, (kernel) =>
      getExpectedDriver(module, kernel),
    );
    const evaluation = evaluateNode(module, node, expectedDriver);
    if (!evaluation || evaluation.eligibility === 'NotSelected') continue;
    members.set(node.name, {
      status: evaluation.status,
      isMatching: evaluation.eligibility === 'Matching',
      hasDriver: getRunningDriver(node) !== undefined,
      expectedDriver,
      labelledVersion: node.labels[getVersionLabel(module)],
      ...node,
    });
  }
  return members;
}

/** By node name: the keys of the Modules that a cordon would make KMM remove from that node. */
export function indexIntolerantModules({ modules }: SpokeState): Map<string, string[]> {
  const keysByNode = new Map<string, string[]>();
  for (const { input, nodes } of modules) {
    if (toleratesCordon(input.spec)) continue;
    for (const node of nodes) {
      if (getEligibility(node, input.spec) !== 'NotSelected')
        keysByNode.getOrInsert(node.name, []).push(formatModuleKey(input));
    }
  }
  return keysByNode;
}

/**
 * By node name: the keys of the Modules whose NodeModulesConfig entry does not tolerate a cordon. KMM updates an entry
 * only while the node's version label names `container.version`, so it can lack a toleration that its Module has.
 */
export function indexIntolerantEntries({ modules }: SpokeState): Map<string, string[]> {
  const keysByNode = new Map<string, string[]>();
  for (const { input, nodes } of modules) {
    for (const { name, configuredDriver } of nodes) {
      if (configuredDriver?.toleratesCordon === false) keysByNode.getOrInsert(name, []).push(formatModuleKey(input));
    }
  }
  return keysByNode;
}

export const buildVersionLabel = ({ input, version }: ManagedModule): Record<string, string> => ({
  [getVersionLabel(input)]: version,
});

/** Whether `node` has the label of the Module's version, but KMM has yet to unload its driver, which may be in use. */
export function awaitsUnload(node: MemberNode, { key, version }: ManagedModule): boolean {
  if (node.labelledVersion !== version || !node.hasDriver) return false;
  // KMM never cancels an unload pod, so after a rollback it also unloads a driver that has `version`.
  const { worker, upgrade, status } = node;
  const hasPendingUnload = worker?.action === 'Unload' && (upgrade?.module === key || worker.cause !== undefined);
  return hasPendingUnload || (status.version ?? version) !== version;
}

/** Whether `node` failed on the Module's current version and attempt, which stops that Module's upgrade. */
export function hasUnresolvedFailure({ upgrade }: NodeInfo, { key, version, instruction }: ManagedModule): boolean {
  return (
    (upgrade?.phase === 'DrainFailed' || upgrade?.phase === 'ReloadFailed') &&
    upgrade.module === key &&
    upgrade.version === version &&
    instruction !== undefined &&
    upgrade.attempt >= instruction.attempt
  );
}
