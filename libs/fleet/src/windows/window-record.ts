/** The ConfigMap that distinguishes a deleted window from one that was deleted with its CRD, which a watch cannot. */
import type { ObjectMeta } from '../model/object.js';
import { DEFAULT_TIME_ZONE } from './time-zone.js';
import type { WindowView } from './window.js';

export const WINDOW_RECORD_NAME = 'modfleet-windows';

/** The `data` of that ConfigMap. By window name: `WINDOW_UID/CRD_UID`, or `LOST_ENTRY`. */
export type WindowRecord = Readonly<Record<string, string>>;

/** The entry of a window that was deleted together with its CRD. */
export const LOST_ENTRY = 'lost';

/**
 * Returns the record for the existing `windows`. A missing window is dropped only if its CRD still exists. `crd` must have
 * been read after `windows`, and is undefined if the hub does not serve it.
 */
export function updateWindowRecord(
  record: WindowRecord,
  windows: readonly Pick<WindowView, 'name' | 'uid'>[],
  crd: ObjectMeta | undefined,
): WindowRecord {
  const crdUid = crd && !crd.deletionTimestamp ? crd.uid : undefined;
  const entries = new Map<string, string>();
  const previousEntries = new Map(Object.entries(record));
  for (const [name, entry] of previousEntries)
    if (!crdUid || !entry.endsWith(`/${crdUid}`)) entries.set(name, LOST_ENTRY);
  for (const { name, uid } of windows) {
    // A cached window can be of an earlier CRD than `crd`, so it keeps its entry.
    const entry = previousEntries.get(name);
    entries.set(name, entry?.startsWith(`${uid}/`) ? entry : `${uid}/${crdUid ?? ''}`);
  }
  return Object.fromEntries(entries);
}

/** Builds the view of a lost window. It has no spec, so it denies every change. `namespace` is that of the record. */
export function buildLostWindow(name: string, namespace: string): WindowView {
  return {
    ...{ name, uid: undefined, clusterSelector: undefined, modules: undefined, spec: undefined },
    timeZone: DEFAULT_TIME_ZONE,
    error: `it was deleted together with its CRD. Apply the CRD and the window again, or discard every such window: kubectl delete configmap ${WINDOW_RECORD_NAME} -n ${namespace}`,
    getPeriod: () => undefined,
  };
}
