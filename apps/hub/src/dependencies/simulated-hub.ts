import { setTimeout as sleep } from 'node:timers/promises';
import type { OnApplicationShutdown } from '@nestjs/common';
import type { Logger } from 'pino';
import { buildDiagnosisResponse } from '#fleet/diagnosis/response.js';
import type { FleetObservation, FleetRecorder } from '#fleet/observation.js';
import { startDemoFleet, type DemoFleet } from '#simulator/demo/fleet.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { backfillHistory } from '#store/projection/history-backfill.js';
import type { DemoSettings } from '../config/settings.js';
import { fetchHubIdentity } from './hub-identity.js';
import type { ServiceDependencies } from './service-dependencies.js';

export const DEMO_HUB_NAME = 'demo';

const DELIVERY_POLL_INTERVAL_MS = 300;
const MAX_DELIVERY_POLLS = 50;

/** The demo's in-memory hub, with its simulated clusters and registry. */
export class SimulatedHub implements OnApplicationShutdown {
  private constructor(
    private readonly api: MemoryHub,
    private readonly fleet: DemoFleet,
    private readonly log: Logger,
  ) {}

  static async start({ clusters, seed }: DemoSettings, log: Logger): Promise<SimulatedHub> {
    const api = new MemoryHub();
    return new SimulatedHub(api, await startDemoFleet(api, { clusterCount: clusters, seed, log }), log);
  }

  async onApplicationShutdown(): Promise<void> {
    await this.fleet.stop();
  }

  createDependencies(databaseUrl: string): ServiceDependencies {
    const { api, fleet } = this;
    return {
      api,
      namespace: 'default',
      databaseUrl,
      images: {
        mode: 'registry',
        registry: { mirrors: {} },
        probe: { checkImage: ({ image }) => Promise.resolve(fleet.checkImage(image)) },
      },
      metricSource: { runQuery: (query) => Promise.resolve(fleet.runQuery(query)) },
      diagnoser: {
        diagnosePods: (request) =>
          Promise.resolve(buildDiagnosisResponse(request, fleet.listPods(request.module, request.cluster))),
      },
      wrapRecorder: (recorder) => delayStart(recorder, (observation) => this.writeHistory(databaseUrl, observation)),
    };
  }

  /** Writes a simulated history that ends in `observation`. A failure is only logged. */
  private async writeHistory(databaseUrl: string, observation: FleetObservation): Promise<void> {
    try {
      await waitForFirstDeliveries(observation);
      const snapshots = await this.fleet.simulateHistory([...observation.targets.values()]);
      await backfillHistory(databaseUrl, DEMO_HUB_NAME, await fetchHubIdentity(this.api), {
        fleet: observation,
        snapshots,
      });
    } catch (error) {
      this.log.error({ err: error }, 'Failed to write the simulated history');
    }
  }
}

/**
 * The history requires each target's work. A first delivery waits for its cluster's agent work, so the controller can be
 * idle before then. Resolves when most targets are delivered and their number has stopped changing.
 */
async function waitForFirstDeliveries({ targets }: FleetObservation): Promise<void> {
  let previousCount: number | undefined;
  for (let pollCount = 0; pollCount < MAX_DELIVERY_POLLS; pollCount++) {
    const deliveredCount = [...targets.values()].filter(({ revision }) => revision).length;
    if (deliveredCount === previousCount && deliveredCount > targets.size / 2) return;
    previousCount = deliveredCount;
    await sleep(DELIVERY_POLL_INTERVAL_MS);
  }
}

/** Delays `recorder.start` until `beforeFirstStart` has completed. It runs once, on the first synced observation. */
function delayStart(
  recorder: FleetRecorder,
  runInitialization: (observation: FleetObservation) => Promise<void>,
): FleetRecorder {
  let initializationPromise: Promise<void> | undefined;
  const startRecorderAfterSync = async (observation: FleetObservation, isLeader: () => boolean): Promise<void> => {
    await observation.initialSync;
    if (!isLeader()) return;
    await (initializationPromise ??= runInitialization(observation));
    if (isLeader()) recorder.start(observation, isLeader);
  };
  return {
    start: (observation, isLeader) => void startRecorderAfterSync(observation, isLeader),
    markDirty: (kind, key) => recorder.markDirty(kind, key),
    stop: () => recorder.stop(),
  };
}
