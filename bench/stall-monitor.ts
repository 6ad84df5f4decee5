/** Imported by a service. The first SIGUSR2 starts the monitor, and the second stops it and prints the longest event loop stall. */

function getCpuTimeMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

// The stall is in CPU time, so that it excludes the time in which the thread is not scheduled.
process.once('SIGUSR2', () => {
  let [lastTickCpuMs, maxStallMs] = [getCpuTimeMs(), 0];
  const timer = setInterval(() => {
    const tickCpuMs = getCpuTimeMs();
    maxStallMs = Math.max(maxStallMs, tickCpuMs - lastTickCpuMs);
    lastTickCpuMs = tickCpuMs;
  }, 1);
  process.once('SIGUSR2', () => {
    clearInterval(timer);
    console.log(JSON.stringify({ maxStallMs }));
  });
});
