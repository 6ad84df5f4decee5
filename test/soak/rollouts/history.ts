import type { EventRecorder, SoakEvent } from './events.js';

/** The events of one run. */
export class EventHistory {
  /** Omits `targetReported`, because each poll adds one per target. */
  readonly checkedEvents: SoakEvent[] = [];
  #newEvents: SoakEvent[] = [];

  readonly recordEvent: EventRecorder = (event) => this.addEvents([{ timestamp: Date.now(), ...event }]);

  addEvents(events: SoakEvent[]): void {
    this.#newEvents.push(...events);
  }

  /** Returns the new events until `endTime`, in chronological order. */
  takeEvents(endTime: number): SoakEvent[] {
    const events = this.#newEvents
      .filter(({ timestamp }) => timestamp <= endTime)
      .sort((a, b) => a.timestamp - b.timestamp);
    this.#newEvents = this.#newEvents.filter(({ timestamp }) => timestamp > endTime);
    this.checkedEvents.push(...events.filter(({ type }) => type !== 'targetReported'));
    return events;
  }

  /** Returns the last events that concern the target, one on each line. */
  formatTargetEvents(module: string, cluster: string): string {
    return this.checkedEvents
      .filter((event) => !('module' in event) || event.module === module)
      .filter((event) => !('cluster' in event) || event.cluster === cluster)
      .slice(-100)
      .map((event) => JSON.stringify({ ...event, timestamp: new Date(event.timestamp) }))
      .join('\n');
  }
}
