const EXIT_TIMEOUT_MS = 500;

/**
 * Calls `runProcess` with a signal that SIGINT, SIGTERM and SIGHUP abort. Nest's `enableShutdownHooks` does not cover
 * the construction of providers, during which the embedded PostgreSQL starts.
 */
export async function runUntilSignal(runProcess: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const shutdownController = new AbortController();
  // Not `once`: npm and the terminal both forward Ctrl-C, and the second signal must not interrupt the shutdown.
  for (const signalName of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signalName, () => shutdownController.abort());
  try {
    await runProcess(shutdownController.signal);
  } finally {
    // A socket to an unresponsive hub or database would keep the event loop alive.
    setTimeout(() => process.exit(), EXIT_TIMEOUT_MS).unref();
  }
}
