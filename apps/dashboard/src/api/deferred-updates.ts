import { notifyManager } from '@tanstack/react-query';
import { sleep } from './throttle';

/** Limits the deferral, because a native menu consumes the `pointerup` event. */
const MAX_DEFERRAL_MS = 1000;

/**
 * Defers query updates while a pointer button is down: an element that moves before `pointerup` gets no click event.
 */
export function deferUpdatesDuringClicks(): void {
  let pointerRelease = Promise.resolve();
  addEventListener('pointerdown', () => {
    const pointerUp = new Promise<void>((resolve) => addEventListener('pointerup', () => resolve(), { once: true }));
    pointerRelease = Promise.race([pointerUp, sleep(MAX_DEFERRAL_MS)]);
  });
  notifyManager.setScheduler((callback) => void pointerRelease.then(() => setTimeout(callback)));
}
