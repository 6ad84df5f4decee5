import { Module, type DynamicModule } from '@nestjs/common';
import { pino } from 'pino';
import { ApiModule } from '#api/api.module.js';
import { createHttpApp } from '#api/http/http-app.js';
import { HubService } from '#api/hub.service.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { ChangeFeed, type ChangeListener } from '#store/change-feed.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import { StoreStatus } from '#store/store-status.js';
import { REPOSITORY_ROOT } from './repository.js';
import type { TestStore } from './stores.js';

export interface TestApi {
  url: string;
  /** Requests `path` under /api/v1. */
  fetch(path: string, init?: RequestInit): Promise<Response>;
  /** Returns the JSON body of `path` under /api/v1, for any status. */
  fetchJson<T = Record<string, unknown>>(path: string, init?: RequestInit): Promise<T>;
  close(): Promise<void>;
}

const rejectConnection = (): Promise<never> => Promise.reject(new Error('connect ECONNREFUSED'));

const UNREACHABLE_HUB = {
  isCacheStale: () => false,
  previewModule: rejectConnection,
  checkKernel: rejectConnection,
  fetchLiveModule: rejectConnection,
  requestRolloutAction: rejectConnection,
  acceptNodeLoss: rejectConnection,
  diagnoseTarget: rejectConnection,
  getStats: () => ({
    isLeader: true,
    queueDepth: 0,
    writeCount: 0,
    writeErrorCount: 0,
    watchErrorCount: 0,
    holdCounts: new Map(),
  }),
  listWindows: () => ({ items: [], stale: true }),
} satisfies HubService;

@Module({})
class TestApiModule {
  static register(store: TestStore, hubService: HubService, apiModule: DynamicModule): DynamicModule {
    // Facades, so that this application does not call the lifecycle hooks of the store's providers.
    const changeFeed = { addListener: (listener: ChangeListener) => store.changes.addListener(listener) };
    const status = Object.create(store.status, { onApplicationShutdown: { value: undefined } }) as StoreStatus;
    const providers = [
      { provide: FleetRepository, useValue: store.repository },
      { provide: ChangeFeed, useValue: changeFeed },
      { provide: StoreStatus, useValue: status },
      { provide: HubService, useValue: hubService },
    ];
    return { module: TestApiModule, global: true, imports: [apiModule], providers, exports: providers };
  }
}

/** Serves REST in this process, on `store` and without authentication. `close` leaves `store` open. */
export async function startApi(
  store: TestStore,
  fetchLiveModule: HubService['fetchLiveModule'] = rejectConnection,
): Promise<TestApi> {
  const log = pino({ level: 'silent' });
  const dashboardDirectory = `${REPOSITORY_ROOT}/dist/dashboard`;
  const apiModule = ApiModule.registerAsync({
    useFactory: () => ({ authMode: 'none', kubeApi: new MemoryHub(), dashboardDirectory, log }),
  });
  const rootModule = TestApiModule.register(store, { ...UNREACHABLE_HUB, fetchLiveModule }, apiModule);
  const app = await createHttpApp(rootModule, { log });
  await app.listen(0, '127.0.0.1');
  const heartbeatTimer = setInterval(() => store.recorder.requestHeartbeat(), 1000).unref();
  const url = await app.getUrl();
  const fetchPath = (path: string, init?: RequestInit): Promise<Response> => fetch(`${url}/api/v1${path}`, init);
  return {
    url,
    fetch: fetchPath,
    fetchJson: async <T>(path: string, init?: RequestInit) => (await (await fetchPath(path, init)).json()) as T,
    close() {
      clearInterval(heartbeatTimer);
      return app.close();
    },
  };
}

export function createPostRequest(body: unknown, headers: Record<string, string> = {}): RequestInit {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  return { method: 'POST', headers: { 'content-type': 'application/json', ...headers }, body: text };
}
