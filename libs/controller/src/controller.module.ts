import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { Clock, systemClock } from '#kube/workqueue/clock.js';
import { AGENT_PROVIDERS } from './agent/providers.js';
import { ClaimIndex } from './claims/claim-index.js';
import { DriverIndex } from './claims/driver-index.js';
import { ControllerConfig } from './controller-config.js';
import { ControllerManager } from './controller-manager.js';
import { CrdInstaller } from './crd-installer.js';
import { MetricGateReconciler } from './gates/metric-gate-reconciler.js';
import { ImageChecks } from './images/image-checks.js';
import { ImageConfigReconciler } from './images/image-config-reconciler.js';
import { ImageConfigStore } from './images/image-config-store.js';
import { RegistryCheckReconciler } from './images/registry-check-reconciler.js';
import { RegistryCheckStore } from './images/registry-check-store.js';
import { RegistryProbe } from './images/registry-probe.js';
import { Informers } from './informers.js';
import { PlacementStore } from './placement/placement-store.js';
import { SandboxSources } from './preview/module-sandbox.js';
import { PreflightChecker } from './preview/preflight-checker.js';
import { PreviewImageChecker } from './preview/preview-image-checker.js';
import { PreviewScheduler } from './preview/preview-scheduler.js';
import { Previewer } from './preview/previewer.js';
import { ControllerQueues } from './queues.js';
import { RECOVERY_PROVIDERS } from './recovery/providers.js';
import { ROLLOUT_PROVIDERS } from './rollout/providers.js';
import { RolloutActionService } from './rollout/rollout-action-service.js';
import { RolloutStateStore } from './rollout/rollout-state-store.js';
import { EventRecorder } from './status/event-recorder.js';
import { FleetStatusCache } from './status/fleet-status-cache.js';
import { ModuleReporter } from './status/module-reporter.js';
import { ModuleStatusReconciler } from './status/module-status-reconciler.js';
import { RecordingSession } from './status/recording-session.js';
import { DesiredModuleStore } from './target/desired-module-store.js';
import { LivePlanner } from './target/live-planner.js';
import { ManifestWorkWriter } from './target/manifest-work-writer.js';
import { NodeLossService } from './target/node-loss-service.js';
import { OrphanedWorkStore } from './target/orphaned-work-store.js';
import { TargetReconciler } from './target/target-reconciler.js';
import { WriteFailureStore } from './target/write-failure-store.js';
import { WriteLimiter } from './target/write-limiter.js';
import { WindowRecordReconciler } from './windows/window-record-reconciler.js';
import { WindowStore } from './windows/window-store.js';
import { Wiring } from './wiring.js';
import { WriteGate } from './write-gate.js';

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<ControllerConfig>().build();

/** Import with `register(config)` or `registerAsync`, then call `ControllerManager.start`. */
@Global()
@Module({
  providers: [
    { provide: ControllerConfig, useExisting: MODULE_OPTIONS_TOKEN },
    { provide: Clock, inject: [ControllerConfig], useFactory: ({ clock }: ControllerConfig) => clock ?? systemClock },
    // Stores
    Informers,
    DesiredModuleStore,
    ClaimIndex,
    DriverIndex,
    OrphanedWorkStore,
    WriteFailureStore,
    RegistryCheckStore,
    ImageConfigStore,
    ImageChecks,
    FleetStatusCache,
    WindowStore,
    WriteGate,
    // Reconcilers, and what they call
    WindowRecordReconciler,
    LivePlanner,
    TargetReconciler,
    ManifestWorkWriter,
    RegistryProbe,
    RegistryCheckReconciler,
    ImageConfigReconciler,
    ModuleReporter,
    ModuleStatusReconciler,
    MetricGateReconciler,
    EventRecorder,
    ...AGENT_PROVIDERS,
    ...ROLLOUT_PROVIDERS,
    ...RECOVERY_PROVIDERS,
    // Scheduling and lifecycle
    WriteLimiter,
    ControllerQueues,
    Wiring,
    RecordingSession,
    CrdInstaller,
    NodeLossService,
    ControllerManager,
    // Previews
    PreviewScheduler,
    PreviewImageChecker,
    SandboxSources,
    Previewer,
    PreflightChecker,
  ],
  exports: [
    ControllerManager,
    Informers,
    DesiredModuleStore,
    FleetStatusCache,
    WindowStore,
    PlacementStore,
    RolloutStateStore,
    Previewer,
    PreflightChecker,
    RolloutActionService,
    NodeLossService,
    ControllerConfig,
  ],
})
export class ControllerModule extends ConfigurableModuleClass {}
