import { compareByName } from '../collections.js';
import { createLruMemo, createWeakKeyMemo } from '../memo.js';
import type { ClusterView } from '../model/cluster.js';
import type { Labels } from '../model/object.js';
import { matchesCluster, matchesModule, type WindowView } from './window.js';
import { ALWAYS_OPEN_STATE, evaluateWindows, type WindowState } from './window-state.js';

type WindowCluster = Pick<ClusterView, 'labels' | 'timeZone'>;

const MAX_CACHED_STATES = 10_000;

/** An immutable set of windows. Targets with the same windows and time zone share one evaluation until it expires. */
export class WindowSet {
  /** In order of name. */
  readonly windows: readonly WindowView[];
  readonly #cache = createLruMemo<{ evaluatedAt: number; state: WindowState }>(MAX_CACHED_STATES);
  readonly #matchLabels = createWeakKeyMemo((labels: Labels) =>
    this.windows.filter((window) => matchesCluster(window, labels)),
  );

  constructor(windows: Iterable<WindowView>) {
    this.windows = [...windows].sort(compareByName);
  }

  /** The windows that match `cluster`, for any module. */
  listWindows({ labels }: WindowCluster): readonly WindowView[] {
    return this.windows.length === 0 ? this.windows : this.#matchLabels(labels);
  }

  getState(module: string, cluster: WindowCluster, now: number): WindowState {
    const windows = this.listWindows(cluster).filter((window) => matchesModule(window, module));
    return windows.length === 0 ? ALWAYS_OPEN_STATE : this.evaluateSubset(windows, cluster.timeZone, now);
  }

  /** `windows` must be a subset of this set, in order. */
  evaluateSubset(windows: readonly WindowView[], timeZone: string | undefined, now: number): WindowState {
    const key = JSON.stringify([timeZone, ...windows.map(({ name }) => name)]);
    const entry = this.#cache(key, () => ({ evaluatedAt: Infinity, state: ALWAYS_OPEN_STATE }));
    if (now < entry.evaluatedAt || now >= entry.state.expiresAt)
      Object.assign(entry, { evaluatedAt: now, state: evaluateWindows(windows, timeZone, now) });
    return entry.state;
  }
}
