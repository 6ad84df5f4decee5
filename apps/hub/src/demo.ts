import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { INestApplication, Provider } from '@nestjs/common';
import { pino } from 'pino';
import { DEMO_SILENCE } from '#simulator/demo/scenarios.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import { StoreStatus } from '#store/store-status.js';
import { runApp } from './bootstrap.js';
import { parseSettings, type DemoSettings } from './config/settings.js';
import { DatabaseServer } from './dependencies/database-server.js';
import { ServiceDependencies } from './dependencies/service-dependencies.js';
import { DEMO_HUB_NAME, SimulatedHub } from './dependencies/simulated-hub.js';
import { runUntilSignal } from './process-signals.js';

/** `modfleet demo`: runs the service on a simulated fleet. It reads no kubeconfig and contacts no other host. */
export function runDemo(demoSettings: DemoSettings): Promise<void> {
  const { port, clusters: clusterCount } = demoSettings;
  const log = pino({ level: 'error' }, process.stderr);
  const settings = parseSettings({
    port: String(port),
    auth: 'none',
    hub: DEMO_HUB_NAME,
    progressGrace: '5s',
    removalDelay: '0s',
    agentImage: 'registry.example.com/modfleet:demo',
  });
  return runUntilSignal(async (signal) => {
    console.log(`Starting PostgreSQL and ${clusterCount} simulated clusters…`);
    await using dataDirectory = await mkdtempDisposable(join(tmpdir(), 'modfleet-demo-'));
    const dependencyProviders: Provider[] = [
      { provide: DatabaseServer, useFactory: () => DatabaseServer.startEmbedded(dataDirectory.path, log) },
      { provide: SimulatedHub, useFactory: () => SimulatedHub.start(demoSettings, log) },
      {
        provide: ServiceDependencies,
        inject: [SimulatedHub, DatabaseServer],
        useFactory: (hub: SimulatedHub, { url }: DatabaseServer) => ({
          ...hub.createDependencies(url),
          dataDir: dataDirectory.path,
        }),
      },
    ];
    await runApp({ settings, log, signal, dependencyProviders, onStarted: finishStartup });
  });
}

/** Once the fleet is recorded, adds the demo's silence and prints the banner. */
async function finishStartup(app: INestApplication, url: string, signal: AbortSignal): Promise<void> {
  const isFresh = async (): Promise<boolean> =>
    app.get(StoreStatus).isReady && !(await app.get(FleetRepository).getSummary({})).stale;
  while (!signal.aborted && !(await isFresh())) await sleep(100);
  if (signal.aborted) return;
  await app.get(FleetRepository).addSilence(DEMO_SILENCE, 'demo');
  console.log(formatBanner(url));
}

function formatBanner(url: string): string {
  const serverFlag = url.endsWith(':8080') ? '' : ` --server ${url}`;
  return `
modfleet is running at ${url}

  Dashboard   ${url}/
  REST        ${url}/api/v1/summary (reference: ${url}/api/docs)
  CLI         npx modfleet status${serverFlag}

Ctrl-C stops it and deletes its data.`;
}
