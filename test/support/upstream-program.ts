/** Runs an executable of OCM or KMM from `MODFLEET_CONFORMANCE_BIN`. By default these listen on every address. */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Daemon } from './daemon.js';
import type { KubeServer } from './kube-server.js';
import { requireTool } from './tools.js';
import { waitUntil } from './wait-until.js';

const STARTUP_TIMEOUT_MS = 120_000;

/** The program's log and temporary files are in the directory of `server`. */
export function createProgram(
  name: string,
  server: KubeServer,
  args: string[],
  env: Record<string, string> = {},
): Daemon {
  const path = join(process.env.MODFLEET_CONFORMANCE_BIN!, name);
  return new Daemon(path, args, join(server.directory, `${name}.log`), { ...env, TMPDIR: server.directory });
}

/** Resolves once `program` listens. Kills it and rejects if it listens on any address but loopback. */
export async function startProgram(program: Daemon): Promise<void> {
  await program.start();
  const addresses = await waitUntil(() => {
    const listenAddresses = getListenAddresses(program.pid);
    if (listenAddresses.length === 0 && program.isRunning) throw new Error(`No listener:\n${program.logTail}`);
    return listenAddresses;
  }, STARTUP_TIMEOUT_MS);
  if (!program.isRunning) throw new Error(`The program exited:\n${program.logTail}`);
  if (addresses.every((address) => address.startsWith('127.0.0.1:'))) return;
  await program.kill();
  throw new Error(`Expected only loopback listeners, but found ${addresses.join(', ')}`);
}

export async function runDuringOutage(program: Daemon, runSteps: () => Promise<void>): Promise<void> {
  await program.kill();
  await runSteps().finally(() => startProgram(program));
}

function getListenAddresses(pid: number): string[] {
  const lines = execFileSync(requireTool('ss'), ['-ltnpH'], { encoding: 'utf8' }).split('\n');
  return lines.filter((line) => line.includes(`pid=${pid},`)).map((line) => line.split(/\s+/)[3]!);
}
