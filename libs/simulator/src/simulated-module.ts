import { MODULE_COMPONENTS, type SpokeModule } from '#fleet/model/module.js';
import { updateMembership, groupDepartures, type Membership } from '#fleet/nodes/departures.js';
import { getExpectedDriver } from '#fleet/nodes/driver.js';
import { getEligibility } from '#fleet/nodes/eligibility.js';
import type { ModuleInput, ModuleState, NodeInfo, NodeInput } from '#fleet/nodes/input.js';
import { buildModuleReport } from '#fleet/nodes/module-report.js';
import type { ModuleReport, NodeCause } from '#fleet/nodes/report.js';
import { getNodeOutcomes, type Spoke, type SpokeBehavior } from './kmm.js';
import { reconcileDriver, reconcilePlugin, toNodeInfo } from './simulated-node.js';
import type { ObservedModuleState } from './work-status.js';

const PULL_FAILURE_CAUSE: NodeCause = {
  reason: 'ImagePullFailed',
  role: 'image-pull',
  message: 'unauthorized: authentication required',
};

/** Simulates one Module on one spoke: the state of its nodes, and the status that KMM derives from them. */
export class SimulatedModule {
  #nodes: NodeInput[] = [];
  #missingImages = new Map<string, NodeCause>();
  #status: Pick<ObservedModuleState, 'counts' | 'imageConfig'> = {};
  #behavior: SpokeBehavior = {};
  #membership: Membership | undefined;

  /** `module` is replaced as soon as the work is applied. The nodes and counts change only in `reconcile`. */
  constructor(public module: SpokeModule) {}

  /** The status feedback from the Module and its ModuleImagesConfig. */
  get feedback(): ObservedModuleState {
    return { ...this.#status, spec: this.module.spec };
  }

  /** Sets each node to the state that KMM and the kubelet converge to. */
  reconcile(spoke: Spoke, behavior: SpokeBehavior): this {
    this.#behavior = behavior;
    const moduleInput = this.#toInput();
    const isKmmRunning = !behavior.isKmmStopped && !behavior.isOperatorUnresponsive;
    const outcomes = new Map(
      getNodeOutcomes(this.module, spoke, behavior).map(({ node, outcome }) => [node.name, outcome]),
    );
    const previousNodes = new Map(this.#nodes.map((node) => [node.name, node]));
    this.#nodes = spoke.nodes.map((spokeNode) => {
      const outcome = outcomes.get(spokeNode.name);
      const nodeInfo = toNodeInfo(spokeNode, outcome);
      const previousNode = { ...previousNodes.get(nodeInfo.name), ...nodeInfo };
      const node = isKmmRunning
        ? { ...nodeInfo, plugin: previousNode.plugin, ...reconcileDriver(moduleInput, previousNode, outcome) }
        : previousNode;
      return {
        ...node,
        plugin: behavior.isOperatorUnresponsive ? undefined : reconcilePlugin(moduleInput, node, outcome, behavior),
      };
    });
    if (!isKmmRunning) return this;

    // KMM's `matching` ignores readiness, so it includes a NotReady node whose taints are tolerated.
    const matchingNodes = this.#nodes.filter(
      (node) => getEligibility({ ...node, isReady: true }, moduleInput.spec) === 'Matching',
    );
    const listImages = (nodes: NodeInput[]): string[] => [
      ...new Set(nodes.flatMap(({ kernel }) => getExpectedDriver(moduleInput, kernel)?.image ?? [])),
    ];
    const unpulledImages = listImages(matchingNodes.filter(({ name }) => outcomes.get(name) === 'unconfigured'));
    this.#missingImages = new Map(unpulledImages.map((image) => [image, PULL_FAILURE_CAUSE]));
    const isStatusFrozen = behavior.rejectsDaemonSet || behavior.isModuleTerminating;
    this.#status = {
      imageConfig: { images: listImages(matchingNodes), unpulledImages },
      counts: isStatusFrozen ? this.#status.counts : this.#countNodes(matchingNodes),
    };
    return this;
  }

  /** Returns the agent's input for this Module. `nodes` may have changed since the last `reconcile`. */
  getState(nodes: readonly NodeInfo[]): ModuleState {
    const nodesByName = new Map(nodes.map((node) => [node.name, node]));
    const addAgentFields = (node: NodeInput): NodeInput => {
      const { labels = node.labels, upgrade, isCordoned } = nodesByName.get(node.name) ?? {};
      return { ...node, labels, upgrade, isCordoned };
    };
    return { input: this.#toInput(), nodes: this.#nodes.map(addAgentFields) };
  }

  /** Evaluates the nodes with the same functions as the real agent. */
  buildReport(
    now: number,
    { input, nodes }: ModuleState = { input: this.#toInput(), nodes: this.#nodes },
  ): ModuleReport {
    this.#membership = updateMembership(this.#membership, this.module.spec, this.#nodes, now);
    return buildModuleReport(input, nodes, groupDepartures(this.#membership));
  }

  #toInput(): ModuleInput {
    const { metadata, spec } = this.module;
    return {
      name: metadata.name,
      namespace: metadata.namespace!,
      spec,
      isTerminating: this.#behavior.isModuleTerminating ?? false,
      isDaemonSetOutdated: this.#behavior.rejectsDaemonSet ?? false,
      missingImages: this.#missingImages,
    };
  }

  /** As in KMM, the loader's `available` ignores the boot ID, and a plugin's includes pods of any template on any node. */
  #countNodes(matchingNodes: NodeInput[]): ObservedModuleState['counts'] {
    const matchingCount = matchingNodes.length;
    const configuredNodes = matchingNodes.filter(({ configuredDriver }) => configuredDriver);
    const loadedNodes = configuredNodes.filter(
      ({ configuredDriver, loadedDriver }) => configuredDriver?.configHash === loadedDriver?.configHash,
    );
    const loaderCounts = { matching: matchingCount, desired: configuredNodes.length, available: loadedNodes.length };
    const pluginCounts = {
      matching: matchingCount,
      desired: matchingCount,
      available: this.#nodes.filter(({ plugin }) => plugin?.isReady).length,
    };
    const components = MODULE_COMPONENTS.filter((component) => this.module.spec[component]);
    return Object.fromEntries(components.map((name) => [name, name === 'moduleLoader' ? loaderCounts : pluginCounts]));
  }
}
