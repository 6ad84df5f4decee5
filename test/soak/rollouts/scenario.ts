import { setTimeout as sleep } from 'node:timers/promises';
import { REVISION_ANNOTATION } from '#fleet/model/names.js';
import { findSpokeModule } from '#simulator/kmm.js';
import { SeededRandom } from '#simulator/random.js';
import type { AuditedWrite } from '../audit-log.js';
import type { Edit } from '../churn.js';
import type { SoakEnvironment } from '../environment.js';
import { InvariantChecker } from './checker.js';
import { FleetEditor } from './editor.js';
import type { SoakEvent } from './events.js';
import { findModule, ROLLOUT_MODULES } from './fleet.js';
import { getModuleTag } from './manifests.js';
import { SimulatedOperator } from './operator.js';
import { SimulatedSpokes } from './spokes.js';

const POLL_INTERVAL_MS = 700;

/** Runs the rollouts of `ROLLOUT_MODULES`, which continue across rounds, and checks their history. */
export class RolloutScenario {
  readonly spokes: SimulatedSpokes;
  readonly editor: FleetEditor;
  readonly #operator: SimulatedOperator;
  readonly #checker = new InvariantChecker();
  readonly #pollAbortController = new AbortController();

  constructor(
    private readonly environment: SoakEnvironment,
    seed: number,
  ) {
    const { hub, history } = environment;
    this.spokes = new SimulatedSpokes(hub.api, history.recordEvent);
    this.editor = new FleetEditor(hub, this.spokes, history.recordEvent);
    this.#operator = new SimulatedOperator(new SeededRandom(`${seed}/operator`), history.recordEvent);
  }

  /** Polls the replicas alternately until `stop` is called. */
  async runOperator(): Promise<void> {
    for (let pollCount = 0; !this.#pollAbortController.signal.aborted; pollCount++) {
      const replica = this.environment.replicas[pollCount % 2]!;
      await Promise.allSettled(ROLLOUT_MODULES.map(({ name }) => this.#operator.pollModule(replica, name)));
      await sleep(POLL_INTERVAL_MS);
    }
  }

  pickEdits(random: SeededRandom): Edit[] {
    return this.editor.pickEdits(random, (module) => this.#operator.isInProgress(module));
  }

  /** Returns the violations from the last call until `endTime`. `writes` are the audit log's new entries. */
  findViolations(writes: AuditedWrite[], endTime: number): string[] {
    const { history } = this.environment;
    const workEvents = writes.filter(({ module }) => findModule(module)).map(toWorkEvent);
    history.addEvents([...workEvents, { type: 'roundEnded', timestamp: endTime }]);
    return this.#checker.findViolations(history.takeEvents(endTime));
  }

  stop(): Promise<void> {
    this.#pollAbortController.abort();
    return this.spokes.stop();
  }
}

function toWorkEvent({ verb, module, cluster, timestamp, work }: AuditedWrite): SoakEvent {
  if (verb === 'delete') return { type: 'workDeleted', module, cluster, timestamp };
  const { generation, annotations } = work!.metadata;
  return {
    type: 'workWritten',
    module,
    cluster,
    timestamp,
    isCreated: verb === 'create',
    generation: generation!,
    revision: annotations?.[REVISION_ANNOTATION],
    tag: getModuleTag(findSpokeModule(work!)!),
  };
}
