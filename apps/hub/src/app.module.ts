import { fileURLToPath } from 'node:url';
import { Module, type DynamicModule, type Provider } from '@nestjs/common';
import { ScheduleModule } from '@nestjs/schedule';
import type { Logger } from 'pino';
import { AdmissionModule } from '#admission/admission.module.js';
import { readSigningKey } from '#admission/signing-key.js';
import { ApiModule } from '#api/api.module.js';
import { ControllerModule } from '#controller/controller.module.js';
import type { ValidationRules } from '#fleet/validation/report.js';
import { ProjectionWriter } from '#store/projection/projection-writer.js';
import { StoreModule } from '#store/store.module.js';
import { AdaptersModule } from './adapters/adapters.module.js';
import type { Settings } from './config/settings.js';
import { fetchHubIdentity } from './dependencies/hub-identity.js';
import { DependenciesModule, ServiceDependencies } from './dependencies/service-dependencies.js';

const DASHBOARD_DIRECTORY = fileURLToPath(new URL('../../../dashboard', import.meta.url));

export interface AppOptions {
  settings: Settings;
  log: Logger;
  /** The providers of `DependenciesModule`. */
  dependencyProviders: Provider[];
  /** Called with a store error that no retry can fix. */
  onFatalError: (error: Error) => void;
}

/**
 * The root module. Nest stops the controller first, so that a standby takes over immediately, and then closes REST. Its
 * `onApplicationShutdown` phase follows the injection graph: the admission server, the store, and last the database.
 */
@Module({ imports: [ScheduleModule.forRoot(), AdaptersModule] })
export class AppModule {
  static register({ settings, log, dependencyProviders, onFatalError }: AppOptions): DynamicModule {
    const buildRules = ({ metricSource }: ServiceDependencies): ValidationRules => ({
      hostPaths: settings.hostPaths,
      companionKinds: settings.companionKinds,
      hasPrometheus: metricSource !== undefined,
    });
    return {
      module: AppModule,
      imports: [
        DependenciesModule.register(dependencyProviders),
        StoreModule.registerAsync({
          inject: [ServiceDependencies],
          useFactory: ({ api, databaseUrl, dataDir }: ServiceDependencies) => ({
            url: databaseUrl,
            dataDir,
            hub: settings.hub,
            getHubIdentity: () => fetchHubIdentity(api),
            showAllHubs: settings.showAllHubs,
            retentionMs: settings.historyRetention,
            maxHistoryBytes: settings.historyMaxSize,
            log,
            onFatalError,
          }),
        }),
        ControllerModule.registerAsync({
          inject: [ServiceDependencies, ProjectionWriter],
          useFactory: (serviceDependencies: ServiceDependencies, writer: ProjectionWriter) => ({
            api: serviceDependencies.api,
            recorder: serviceDependencies.wrapRecorder?.(writer) ?? writer,
            namespace: serviceDependencies.namespace,
            mode: settings.mode,
            graceMs: settings.progressGrace,
            removalDelayMs: settings.removalDelay,
            rules: buildRules(serviceDependencies),
            images: serviceDependencies.images,
            metricSource: serviceDependencies.metricSource,
            agent: { image: settings.agentImage, pullSecrets: settings.agentPullSecrets },
            installsCrd: settings.installCrd,
            readSigningKey: () => (settings.webhookCertDir ? readSigningKey(settings.webhookCertDir) : undefined),
            log,
          }),
        }),
        ApiModule.registerAsync({
          inject: [ServiceDependencies],
          useFactory: ({ api }: ServiceDependencies) => ({
            authMode: settings.auth,
            kubeApi: api,
            dashboardDirectory: DASHBOARD_DIRECTORY,
            log,
          }),
        }),
        AdmissionModule.registerAsync({
          inject: [ServiceDependencies],
          useFactory: (serviceDependencies: ServiceDependencies) => ({
            host: settings.host,
            port: settings.webhookPort,
            certificateDirectory: settings.webhookCertDir,
            injectsSecrets: settings.secretInjection,
            rules: buildRules(serviceDependencies),
            log,
          }),
        }),
      ],
    };
  }
}
