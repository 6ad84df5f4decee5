import type { SoakEvent } from './events.js';
import { createStatusInvariant } from './invariants/health.js';
import { createMaxUnavailableInvariant, createCordonTimeoutInvariant } from './invariants/nodes.js';
import { createPinInvariant } from './invariants/pins.js';
import { createRemovalLimitInvariant } from './invariants/removals.js';
import { createWaveOrderInvariant } from './invariants/waves.js';
import { createWindowInvariant } from './invariants/windows.js';

/** Checks the safety invariants against an event history. They are written from the docs, and import nothing from the product. */
export class InvariantChecker {
  readonly #invariants = [
    createRemovalLimitInvariant(),
    createWaveOrderInvariant(),
    createWindowInvariant(),
    createPinInvariant(),
    createMaxUnavailableInvariant(),
    createCordonTimeoutInvariant(),
    createStatusInvariant(),
  ];

  /** Returns the violations in `events`, which continue the history of the earlier calls. */
  findViolations(events: readonly SoakEvent[]): string[] {
    const messages = events.flatMap((event) => this.#invariants.flatMap((invariant) => invariant(event) ?? []));
    return [...new Set(messages)];
  }
}
