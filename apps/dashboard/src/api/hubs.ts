import type { Hub } from '#contract/fleet.js';
import { createContext, use } from 'react';
import { useHub } from './queries';

export interface ServiceStatus {
  /** The hubs that the user may read. */
  hubs: Hub[];
  /** Whether the last heartbeat request succeeded. */
  isConnected: boolean;
}

export const ServiceStatusContext = createContext<ServiceStatus>({ hubs: [], isConnected: false });

/** Returns the hub selected in the URL, or all hubs. */
export function useVisibleHubs(): Hub[] {
  const selectedHub = useHub();
  return use(ServiceStatusContext).hubs.filter((hub) => !selectedHub || hub.name === selectedHub);
}

/** Whether the service is connected and its last response marked no visible hub as stale. */
export function useIsFresh(): boolean {
  const hubs = useVisibleHubs();
  return use(ServiceStatusContext).isConnected && hubs.length > 0 && hubs.every((hub) => !hub.stale);
}

/** Returns a function from hub name to CSS class, so that one stale hub does not gray out the rows of the others. */
export function useFreshnessClass(): (hub: string) => string {
  const { hubs, isConnected } = use(ServiceStatusContext);
  return (name) => (isConnected && hubs.some((hub) => hub.name === name && !hub.stale) ? 'fresh' : 'stale');
}
