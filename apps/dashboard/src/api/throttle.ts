export const sleep = (durationMs: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, durationMs));

const MIN_DELAY_MS = 1000;
const MAX_DELAY_MS = 10_000;
const DELAY_FACTOR = 4;

/**
 * Returns a function that calls `runTask` immediately. Calls during a run are coalesced into one more run.
 * The delay after each run is proportional to its duration, so a slow service receives fewer requests.
 */
export function createThrottle(runTask: () => Promise<void>): () => void {
  let isDirty = false;
  let isProcessing = false;

  async function runPendingTask(): Promise<void> {
    isProcessing = true;
    while (isDirty) {
      isDirty = false;
      const startTime = performance.now();
      await runTask();
      const delayMs = DELAY_FACTOR * (performance.now() - startTime);
      await sleep(Math.min(Math.max(delayMs, MIN_DELAY_MS), MAX_DELAY_MS));
    }
    isProcessing = false;
  }

  return () => {
    isDirty = true;
    if (!isProcessing) void runPendingTask();
  };
}
