import { pino } from 'pino';
import { Informer } from '#kube/cache/informer.js';
import type { KubeApi, KubeObject, Resource } from '#kube/client/api.js';
import { systemClock } from '#kube/workqueue/clock.js';

/** Starts an informer that caches whole objects. */
export function startInformer<T extends KubeObject>(
  api: KubeApi,
  resource: Resource,
  onChange: (currentObject: T | undefined, previousObject: T | undefined) => void = () => undefined,
): Informer<T, T> {
  const informer = new Informer<T, T>(api, resource, {
    clock: systemClock,
    log: pino({ enabled: false }),
    watchTimeoutSeconds: 60,
    transform: (object) => object,
    onChange,
  });
  informer.start();
  return informer;
}
