import { Module, type DynamicModule, type Provider } from '@nestjs/common';
import type { ImageCheckConfig } from '#controller/controller-config.js';
import type { Diagnoser } from '#controller/diagnosis/diagnoser.js';
import type { MetricSource } from '#controller/gates/prometheus-client.js';
import type { FleetRecorder } from '#fleet/observation.js';
import type { KubeApi } from '#kube/client/api.js';

/** Bounds the shutdown hook of a dependency, so that an unresponsive one does not block the others. */
export const SHUTDOWN_TIMEOUT_MS = 5000;

/** The external systems of the service: real ones for `serve`, and simulated ones for `demo`. */
export abstract class ServiceDependencies {
  abstract readonly api: KubeApi;
  abstract readonly namespace: string;
  abstract readonly databaseUrl: string;
  /** Set if the database is the embedded one. */
  abstract readonly dataDir?: string;
  abstract readonly images: ImageCheckConfig;
  abstract readonly diagnoser: Pick<Diagnoser, 'diagnosePods'>;
  abstract readonly metricSource?: MetricSource | undefined;
  /** Decorates the store's recorder before the controller receives it. */
  abstract readonly wrapRecorder?: (recorder: FleetRecorder) => FleetRecorder;
}

@Module({})
export class DependenciesModule {
  /** `providers` must include one for `ServiceDependencies`. */
  static register(providers: Provider[]): DynamicModule {
    return { module: DependenciesModule, global: true, providers, exports: [ServiceDependencies] };
  }
}
