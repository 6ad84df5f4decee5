import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import type { INestApplication } from '@nestjs/common';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { AdmissionServer } from '#admission/admission-server.js';
import { createHttpApp } from '#api/http/http-app.js';
import { ControllerManager } from '#controller/controller-manager.js';
import { ServiceError } from '#fleet/service-error.js';
import { AppModule, type AppOptions } from './app.module.js';
import type { Settings } from './config/settings.js';
import { ServiceDependencies } from './dependencies/service-dependencies.js';

export interface RunOptions extends Omit<AppOptions, 'onFatalError'> {
  /** Aborting it shuts the application down. */
  signal: AbortSignal;
  /** Called after the start with the REST URL. It must return once `signal` is aborted. */
  onStarted?: (app: INestApplication, url: string, signal: AbortSignal) => Promise<void>;
}

/** Runs the application until `signal` is aborted. Rejects, after the shutdown, if the start or the store fails. */
export async function runApp({ signal, onStarted, ...appOptions }: RunOptions): Promise<void> {
  const { settings, log } = appOptions;
  const fatalErrorController = new AbortController();
  const stopSignal = AbortSignal.any([signal, fatalErrorController.signal]);
  const rootModule = AppModule.register({ ...appOptions, onFatalError: (error) => fatalErrorController.abort(error) });
  const app = await createHttpApp(rootModule, { certificateDirectory: settings.tlsCertDir, log });
  try {
    await app.init();
    const url = await startListening(app, settings);
    // The controller starts last, so that a failed start writes nothing to the hub.
    if (!stopSignal.aborted) app.get(ControllerManager).start();
    const { namespace } = app.get(ServiceDependencies);
    const webhookPort = app.get(AdmissionServer).port;
    log.info({ url, webhookPort, hub: settings.hub, mode: settings.mode, namespace }, 'Serving');
    await onStarted?.(app, url, stopSignal);
    if (!stopSignal.aborted) await once(stopSignal, 'abort');
    fatalErrorController.signal.throwIfAborted();
  } finally {
    // A shutdown error must not replace the error that caused the shutdown.
    await app.close().catch((error: unknown) => log.error({ err: error }, 'The shutdown failed'));
  }
}

/** Returns the REST URL. */
async function startListening(app: NestFastifyApplication, { host, port, tlsCertDir }: Settings): Promise<string> {
  const server = await app.listen(port, host).catch(({ code, message }: NodeJS.ErrnoException) => {
    throw new ServiceError(
      'unavailable',
      `Cannot listen on ${host}:${port} (${code ?? message}): set another MODFLEET_PORT or MODFLEET_HOST.`,
    );
  });
  const urlHost = host.includes(':') ? `[${host}]` : host;
  return `${tlsCertDir ? 'https' : 'http'}://${urlHost}:${(server.address() as AddressInfo).port}`;
}
