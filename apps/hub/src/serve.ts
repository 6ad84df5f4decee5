import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Provider } from '@nestjs/common';
import { pino, type Logger } from 'pino';
import { Diagnoser } from '#controller/diagnosis/diagnoser.js';
import { PrometheusClient } from '#controller/gates/prometheus-client.js';
import { ServiceError } from '#fleet/service-error.js';
import { systemClock } from '#kube/workqueue/clock.js';
import { runApp } from './bootstrap.js';
import type { Settings } from './config/settings.js';
import { DatabaseServer } from './dependencies/database-server.js';
import { HubConnection } from './dependencies/hub-connection.js';
import { ServiceDependencies } from './dependencies/service-dependencies.js';
import { runUntilSignal } from './process-signals.js';

/** `modfleet serve`: runs the service on a real hub. */
export async function runServer(settings: Settings): Promise<void> {
  validateCaFile(settings.registryCaFile, 'MODFLEET_REGISTRY_CA_FILE');
  validateCaFile(settings.clusterProxyCaFile, 'MODFLEET_CLUSTER_PROXY_CA_FILE');
  validateCaFile(settings.prometheusCaFile, 'MODFLEET_PROMETHEUS_CA_FILE');
  const log = pino({
    level: settings.logLevel,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  await runUntilSignal((signal) =>
    runApp({ settings, log, signal, dependencyProviders: createProviders(settings, log) }),
  );
}

function createProviders(settings: Settings, log: Logger): Provider[] {
  const { databaseUrl, dataDir = join(homedir(), '.local/share/modfleet') } = settings;
  return [
    HubConnection,
    {
      provide: DatabaseServer,
      // Nest runs no shutdown hook if a provider fails to construct, so an invalid kubeconfig must fail first.
      inject: [HubConnection],
      useFactory: () => (databaseUrl ? new DatabaseServer(databaseUrl) : DatabaseServer.startEmbedded(dataDir, log)),
    },
    {
      provide: ServiceDependencies,
      inject: [HubConnection, DatabaseServer],
      useFactory: (
        { connection: { api, namespace } }: HubConnection,
        { url }: DatabaseServer,
      ): ServiceDependencies => ({
        api,
        namespace: settings.namespace ?? namespace ?? 'default',
        databaseUrl: url,
        dataDir: databaseUrl ? undefined : dataDir,
        images: getImageOptions(settings),
        metricSource: createPrometheusClient(settings),
        diagnoser: new Diagnoser({ api, clock: systemClock, proxy: getClusterProxyOptions(settings), log }),
      }),
    },
  ];
}

function getImageOptions(settings: Settings): ServiceDependencies['images'] {
  const mirrors = settings.registryMirrors?.map((pair) => pair.split('=') as [string, string]) ?? [];
  return {
    mode: settings.imageCheck,
    registry: {
      caFile: settings.registryCaFile,
      proxy: settings.registryProxy,
      mirrors: Object.fromEntries(mirrors),
      pullSecret: settings.registryPullSecret,
    },
  };
}

function getClusterProxyOptions(settings: Settings): ConstructorParameters<typeof Diagnoser>[0]['proxy'] {
  const { clusterProxyUrl: url, clusterProxyCaFile: caFile, clusterProxySecret: secret } = settings;
  return url === undefined ? undefined : { url, caFile, secret };
}

function createPrometheusClient(settings: Settings): PrometheusClient | undefined {
  const { prometheusUrl: url, prometheusTokenFile: tokenFile, prometheusCaFile: caFile } = settings;
  return url === undefined ? undefined : new PrometheusClient({ url, tokenFile, caFile });
}

function validateCaFile(file: string | undefined, variableName: string): void {
  try {
    if (file) new X509Certificate(readFileSync(file, 'utf8'));
  } catch {
    throw new ServiceError(
      'invalid',
      `Set ${variableName} to a readable file of PEM certificates, which ${file} is not.`,
    );
  }
}
