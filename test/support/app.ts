import type { INestApplication } from '@nestjs/common';
import { pino } from 'pino';
import { runApp } from '#hub/bootstrap.js';
import type { FlagValues } from '#hub/config/flags.js';
import { parseSettings } from '#hub/config/settings.js';
import { DatabaseServer } from '#hub/dependencies/database-server.js';
import { ServiceDependencies } from '#hub/dependencies/service-dependencies.js';
import { AgentWorkResponder } from './agent-work-responder.js';

export interface TestAppOptions extends Partial<Pick<ServiceDependencies, 'images' | 'wrapRecorder'>> {
  api: ServiceDependencies['api'];
  database: DatabaseServer;
  flags?: FlagValues;
  /** Receives the JSON log lines. */
  logLines?: string[];
}

export interface TestApp {
  app: INestApplication;
  url: string;
  /** The promise that `runApp` returned. */
  stopPromise: Promise<void>;
  stop(): Promise<void>;
}

/** Starts the whole service in this process, without authentication. Rejects if the start fails. */
export function startApp({ database, flags, logLines = [], ...overrides }: TestAppOptions): Promise<TestApp> {
  const shutdownController = new AbortController();
  const { promise: startPromise, resolve, reject } = Promise.withResolvers<TestApp>();
  const createDependencies = ({ url }: DatabaseServer): ServiceDependencies => ({
    namespace: 'default',
    databaseUrl: url,
    images: { mode: 'off', registry: { mirrors: {} } },
    diagnoser: { diagnosePods: () => Promise.reject(new Error('The in-memory hub has no spokes')) },
    ...overrides,
  });
  const stop = (): Promise<void> => (shutdownController.abort(), stopPromise);
  const agentWorkResponder = new AgentWorkResponder(overrides.api);
  const stopPromise: Promise<void> = runApp({
    settings: parseSettings({ port: '0', auth: 'none', progressGrace: '0s', removalDelay: '0s', ...flags }),
    log: pino({}, { write: (line) => logLines.push(line) }),
    signal: shutdownController.signal,
    dependencyProviders: [
      { provide: DatabaseServer, useValue: database },
      { provide: ServiceDependencies, inject: [DatabaseServer], useFactory: createDependencies },
    ],
    onStarted: (app, url) => Promise.resolve(resolve({ app, url, stopPromise, stop })),
  });
  void stopPromise.catch(reject).finally(() => agentWorkResponder.stop());
  return startPromise;
}
