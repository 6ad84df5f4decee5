import { Injectable } from '@nestjs/common';
import type { AgentWriteFailure } from '#fleet/agent/first-delivery.js';
import { AGENT_WORK_LABEL, AGENT_WORK_NAME, HAS_REPORTED_ANNOTATION } from '#fleet/agent/names.js';
import { mergeRequirements, type SpokeRequirements } from '#fleet/agent/requirements.js';
import { parseAgentWorkContent, type AgentWorkContent, type AgentWorkView } from '#fleet/agent/work-view.js';
import { buildAgentWork, type AgentWorkInput } from '#fleet/agent/work.js';
import { createLruMemo } from '#fleet/memo.js';
import { WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { sanitizeText } from '#fleet/text.js';
import { planAgentUpgrades } from '#fleet/upgrade/agent-permissions.js';
import { hasStatus, KubeError, type WriteOptions } from '#kube/client/api.js';
import { Clock } from '#kube/workqueue/clock.js';
import type { ReconcileResult } from '#kube/workqueue/work-queue.js';
import { ControllerConfig } from '../controller-config.js';
import { Informers } from '../informers.js';
import { WriteGate } from '../write-gate.js';
import { AgentStore } from './agent-store.js';
import { InstructionIndex } from './instruction-index.js';
import { RequirementIndex } from './requirement-index.js';

/** Keeps the agent through a module's re-creation, or a move of the cluster from one module to another. */
const DELETION_DELAY_MS = 3000;

type AgentPlan = Pick<AgentWorkInput, 'image' | 'pullSecrets' | 'upgrades' | 'retainedResources'>;

/** A write that cannot succeed until an operator intervenes. */
class AgentWriteBlockedError extends Error {}

/** Creates, updates or deletes the agent work of one cluster. It never touches a module's work. */
@Injectable()
export class AgentWorkReconciler {
  readonly #contentCache = createLruMemo<AgentWorkContent>(1000);
  /** By cluster name. */
  readonly #unusedSinceTimes = new Map<string, number>();

  constructor(
    private readonly config: ControllerConfig,
    private readonly clock: Clock,
    private readonly informers: Informers,
    private readonly requirements: RequirementIndex,
    private readonly instructions: InstructionIndex,
    private readonly agents: AgentStore,
    private readonly writeGate: WriteGate,
  ) {}

  /** Rejects if the write fails, so that the queue retries it with backoff. */
  async reconcile(cluster: string): Promise<ReconcileResult> {
    const work = this.informers.getAgentWork(cluster);
    const agent = this.#planAgent(cluster, work);
    // The work stays until its agent has released every node.
    const requirements = this.requirements.getRequirements(cluster) ?? (agent.upgrades && mergeRequirements([]));
    if (requirements || !work) this.#unusedSinceTimes.delete(cluster);
    if (!requirements && !work) this.agents.deleteCluster(cluster);
    const writeOptions = this.writeGate.getWriteOptions();
    try {
      if (writeOptions && !work?.isDeleting) {
        if (requirements) await this.#applyWork(cluster, { ...agent, ...requirements }, work, writeOptions);
        else if (work) return await this.#deleteWork(work, writeOptions);
      }
    } catch (error) {
      this.#recordFailure(cluster, error);
      throw error;
    }
    this.agents.setFailure(cluster, undefined);
    return {};
  }

  /** An agent that is turned off keeps its image until it has released every node. */
  #planAgent(cluster: string, work: AgentWorkView | undefined): AgentPlan {
    const { agent } = this.config;
    const upgrades = planAgentUpgrades(agent?.image ? this.instructions.listInstructions(cluster) : [], work);
    const retainedResources = work?.content.companionResources;
    return { ...(upgrades && !agent?.image ? work?.content.upgrades?.agent : agent), upgrades, retainedResources };
  }

  async #applyWork(
    cluster: string,
    input: AgentPlan & SpokeRequirements,
    existingWork: AgentWorkView | undefined,
    writeOptions: WriteOptions,
  ): Promise<void> {
    // OCM deletes the works of a cluster that is being detached.
    if (this.informers.clusters.get(cluster)?.isDeleting !== false) return;
    const buildWork = (): ManifestWork => buildAgentWork({ cluster, ...input });
    const { specHash, hasAgent } = this.#contentCache(JSON.stringify(input), () =>
      parseAgentWorkContent(buildWork().spec),
    );
    const { [HAS_REPORTED_ANNOTATION]: storedAnnotation, ...annotations } =
      existingWork?.preservedMetadata.annotations ?? {};
    const reportedAnnotation = hasAgent && this.agents.getReport(cluster) ? 'true' : undefined;
    if (existingWork?.content.specHash === specHash && storedAnnotation === reportedAnnotation) return;

    const work = buildWork();
    if (existingWork)
      Object.assign(work.metadata, existingWork.preservedMetadata, { resourceVersion: existingWork.resourceVersion });
    work.metadata.annotations = reportedAnnotation
      ? { ...annotations, [HAS_REPORTED_ANNOTATION]: reportedAnnotation }
      : annotations;
    const storedWork = await (existingWork
      ? this.config.api.replace(WORKS, work, writeOptions)
      : this.#createWork(work, writeOptions));
    this.informers.agentWorks.upsert(storedWork);
    this.config.log.debug({ cluster }, existingWork ? 'Updated an agent work' : 'Created an agent work');
    if (parseAgentWorkContent(storedWork.spec).specHash !== specHash)
      throw new AgentWriteBlockedError('the stored work differs from the submitted one: check for a mutating webhook');
  }

  /** Only labelled works are watched, so this is where a foreign one is detected. */
  async #createWork(work: ManifestWork, writeOptions: WriteOptions): Promise<ManifestWork> {
    try {
      return await this.config.api.create(WORKS, work, writeOptions);
    } catch (error) {
      const existingWork = hasStatus(error, 409) && (await this.config.api.get<ManifestWork>(WORKS, work.metadata));
      if (existingWork && existingWork.metadata.labels?.[AGENT_WORK_LABEL] === undefined)
        throw new AgentWriteBlockedError(`a ManifestWork of that name exists, and lacks the label ${AGENT_WORK_LABEL}`);
      throw error;
    }
  }

  async #deleteWork({ cluster, uid }: AgentWorkView, writeOptions: WriteOptions): Promise<ReconcileResult> {
    const deleteAt = this.#unusedSinceTimes.getOrInsert(cluster, this.clock.now()) + DELETION_DELAY_MS;
    if (this.clock.now() < deleteAt) return { requeueAt: deleteAt };
    try {
      await this.config.api.delete(WORKS, { name: AGENT_WORK_NAME, namespace: cluster }, { uid }, writeOptions);
      this.config.log.info({ cluster }, 'Deleted the agent work of a cluster that has no module');
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
    return {};
  }

  #recordFailure(cluster: string, error: unknown): void {
    const failure = toWriteFailure(error);
    if (!failure) return;
    if (!this.agents.getFailure(cluster)) this.config.log.warn({ cluster }, failure.message);
    this.agents.setFailure(cluster, failure);
  }
}

/** A 409 or 429 is transient, and a connection error is reported as stale data, so none of them is a failure. */
function toWriteFailure(error: unknown): AgentWriteFailure | undefined {
  const isRejection = error instanceof KubeError && ![409, 429].includes(error.status);
  if (!isRejection && !(error instanceof AgentWriteBlockedError)) return undefined;
  return {
    message: `Cannot write the work ${AGENT_WORK_NAME} on the hub: ${sanitizeText(error.message)}`,
    isPermanent: !isRejection || error.status < 500,
  };
}
