import type { Page } from '#contract/common.js';
import type { Cluster } from '#contract/fleet.js';
import {
  BellOff,
  Boxes,
  CalendarClock,
  Cpu,
  Crosshair,
  FileDiff,
  Grid3x3,
  History,
  LayoutDashboard,
  LogOut,
  Package,
  Search,
  Server,
  Siren,
  SunMoon,
  Waypoints,
} from 'lucide-react';
import { use, useEffect, useRef, type ReactNode } from 'react';
import { NavLink, useLocation, useNavigate } from 'react-router';
import { useHub } from '../api/queries';
import { appendQuery, buildPath, fetchJson } from '../api/client';
import { ServiceStatusContext } from '../api/hubs';
import { signOut, getStoredToken } from '../api/session';
import { AppLink } from '../ui/links';
import { useUrlBuilder } from '../ui/url-state';
import { toggleTheme } from './theme';

const SECTIONS = [
  ['/', 'Overview', LayoutDashboard],
  ['/problems', 'Problems', Siren],
  ['/map', 'Map', Grid3x3],
  ['/modules', 'Modules', Boxes],
  ['/clusters', 'Clusters', Server],
  ['/targets', 'Targets', Crosshair],
  ['/rollouts', 'Rollouts', Waypoints],
  ['/windows', 'Windows', CalendarClock],
  ['/kernels', 'Kernels', Cpu],
  ['/images', 'Images', Package],
  ['/silences', 'Silences', BellOff],
  ['/history', 'History', History],
  ['/plan', 'Plan', FileDiff],
] as const;

export function Sidebar({ connectionStatus }: { connectionStatus: ReactNode }): ReactNode {
  const buildUrl = useUrlBuilder();
  return (
    <aside className="sidebar">
      <AppLink path="/" className="brand">
        <img src="/logo.svg" alt="" /> modfleet
      </AppLink>
      <HubPicker />
      <ClusterSearch />
      <nav aria-label="Sections">
        {SECTIONS.map(([path, label, Icon]) => (
          <NavLink key={path} to={buildUrl(path)}>
            <Icon /> {label}
          </NavLink>
        ))}
      </nav>
      <footer>
        {connectionStatus}
        <button className="ghost" title="Switch between light and dark" onClick={toggleTheme}>
          <SunMoon />
        </button>
        {getStoredToken() && (
          <button className="ghost" title="Sign out" onClick={signOut}>
            <LogOut />
          </button>
        )}
      </footer>
    </aside>
  );
}

function HubPicker(): ReactNode {
  const { hubs } = use(ServiceStatusContext);
  const selectedHub = useHub();
  const { pathname, search } = useLocation();
  const navigate = useNavigate();
  // From a detail page, navigate to its list, since the same name on another hub is a different resource.
  const section = `/${pathname.split('/')[1]}`;
  const filters = section === pathname ? Object.fromEntries(new URLSearchParams(search)) : {};
  const selectHub = (hub: string): void => void navigate(appendQuery(section, { ...filters, cursor: undefined, hub }));
  if (hubs.length < 2) return null;
  return (
    <select aria-label="Hub" value={selectedHub ?? ''} onChange={(event) => selectHub(event.target.value)}>
      <option value="">All {hubs.length} hubs</option>
      {hubs.map(({ name, stale }) => (
        <option key={name} value={name}>
          {stale ? `${name} (stale)` : name}
        </option>
      ))}
    </select>
  );
}

function ClusterSearch(): ReactNode {
  const inputRef = useRef<HTMLInputElement>(null);
  const hub = useHub();
  const navigate = useNavigate();
  const buildUrl = useUrlBuilder();

  useEffect(() => {
    const handleKeyDown = (event: KeyboardEvent): void => {
      if (event.key !== '/' || (event.target as Element).matches('input, textarea, select')) return;
      event.preventDefault();
      inputRef.current?.focus();
    };
    addEventListener('keydown', handleKeyDown);
    return () => removeEventListener('keydown', handleKeyDown);
  }, []);

  /** Opens the only matching cluster, or else the list, which also reports a failed request. */
  async function searchClusters(): Promise<void> {
    const search = inputRef.current?.value.trim();
    const page = await fetchJson<Page<Cluster>>('/clusters', { params: { hub, search, limit: 1 } }).catch(
      () => undefined,
    );
    const cluster = search && page?.total === 1 ? page.items[0] : undefined;
    await navigate(
      cluster ? buildUrl(buildPath('clusters', cluster.name), { hub: cluster.hub }) : buildUrl('/clusters', { search }),
    );
  }

  return (
    <form className="field" role="search" action={searchClusters}>
      <Search />
      <input ref={inputRef} aria-label="Find a cluster" placeholder="Find a cluster" spellCheck={false} />
      <kbd>/</kbd>
    </form>
  );
}
