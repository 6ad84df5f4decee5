/** The entry point of a child process that runs the whole service on a generated hub. */

import { pino } from 'pino';
import { runApp } from '#hub/bootstrap.js';
import { parseSettings } from '#hub/config/settings.js';
import { ServiceDependencies } from '#hub/dependencies/service-dependencies.js';
import { runUntilSignal } from '#hub/process-signals.js';
import { GeneratedHub } from './generated-hub.js';
import './stall-monitor.js';

const api = new GeneratedHub();
await api.populateFleet(...(process.argv.slice(2).map(Number) as Parameters<typeof api.populateFleet>));

const serviceDependencies: ServiceDependencies = {
  api,
  namespace: 'default',
  databaseUrl: process.env.DATABASE_URL!,
  images: { mode: 'off', registry: { mirrors: {} } },
  diagnoser: { diagnosePods: () => Promise.reject(new Error('The generated hub has no spokes')) },
};
const settings = parseSettings({ port: '0', auth: 'none' });
const dependencyProviders = [{ provide: ServiceDependencies, useValue: serviceDependencies }];
await runUntilSignal((signal) => runApp({ settings, log: pino(), signal, dependencyProviders }));
