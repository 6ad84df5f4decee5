import type { Freeze, Invariant } from '../events.js';
import { findSimulatedCluster, getTagNumber, type SimulatedCluster } from '../fleet.js';
import { formatChange, createChangeDetector } from './work-changes.js';

/** Maximum delay from the service's decision until the API server receives the write. Exceeds a suspension of either. */
const MAX_WRITE_DELAY_SECONDS = 20;

/** Outside a window the service makes no change, except a first delivery, a new kernel's mapping or a rollback. */
export function createWindowInvariant(): Invariant {
  const findChange = createChangeDetector();
  const clockSteps = [{ timestamp: -Infinity, offsetMs: 0 }];
  /** The possible times, on the service's clock, of the decision for a write that arrived at `timestamp`. */
  const listDecisionTimes = (timestamp: number): number[] => {
    const earliestTime = timestamp - MAX_WRITE_DELAY_SECONDS * 1000;
    return clockSteps
      .slice(clockSteps.findLastIndex((step) => step.timestamp < earliestTime))
      .flatMap(({ offsetMs }) =>
        Array.from(
          { length: MAX_WRITE_DELAY_SECONDS + 1 },
          (_, delaySeconds) => earliestTime + delaySeconds * 1000 + offsetMs,
        ),
      );
  };
  return (event) => {
    if (event.type === 'clockStepped') clockSteps.push(event);
    const change = findChange(event);
    if (!change || (change.tag && getTagNumber(change.tag) < getTagNumber(change.previousTag))) return;
    const { freeze, offlineClusters } = change.restrictions;
    const [simulatedCluster, isOffline] = [
      findSimulatedCluster(change.cluster)!,
      offlineClusters.includes(change.cluster),
    ];
    if (listDecisionTimes(change.timestamp).some((time) => isWindowOpen(simulatedCluster, isOffline, freeze, time)))
      return;
    return `Write outside a window: ${formatChange(change)}`;
  };
}

/** An offline cluster would apply a change at any later time, so a scheduled window or a future freeze also blocks it. */
function isWindowOpen(
  { ring, region, timeZone }: SimulatedCluster,
  isOffline: boolean,
  freeze: Freeze | undefined,
  time: number,
): boolean {
  if (freeze?.region === region && time < freeze.endTime && (isOffline || time >= freeze.startTime)) return false;
  return ring !== 'late' || (!isOffline && (Math.floor(time / 60_000) + timeZone.utcOffsetMinutes) % 2 === 0);
}
