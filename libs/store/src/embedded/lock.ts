import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readdir, readFile, readlink, realpath, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ServiceError } from '#fleet/service-error.js';

export const TEMPORARY_DIRECTORY_PREFIX = 'modfleet-';

const LOCK_FILE_PATTERN = /^modfleet.*\.lock$/;
const MAX_LOCK_ATTEMPTS = 10;
const MAX_LOCK_BACKOFF_MS = 100;

/**
 * Locks `dataDir` by listening on a socket in it. Unlike a PID file, this is released on exit, across containers too.
 * A socket path is limited to about 100 bytes, so it uses `shortLink`, a symbolic link to `dataDir`.
 */
export async function lockDataDir(dataDir: string, shortLink: string): Promise<Server> {
  for (let attemptIndex = 0; attemptIndex < MAX_LOCK_ATTEMPTS; attemptIndex++) {
    const lock = await tryLockDirectory(shortLink);
    if (lock) return lock;
    await sleep(Math.random() * MAX_LOCK_BACKOFF_MS);
  }
  throw new ServiceError(
    'conflict',
    `Another modfleet is using ${dataDir}: stop it, or set another MODFLEET_DATA_DIR.`,
  );
}

/**
 * Replacing a stale socket is not atomic, so each process listens on a unique one, and then checks that no other is
 * listening. Of two concurrent processes, at least one detects the other.
 */
async function tryLockDirectory(directory: string): Promise<Server | undefined> {
  const lockFileName = `modfleet-${randomBytes(6).toString('hex')}.lock`;
  const lock = createServer((socket) => socket.destroy()).unref();
  await once(lock.listen({ path: join(directory, lockFileName), writableAll: true }), 'listening');
  const lockFileNames = (await readdir(directory)).filter((name) => LOCK_FILE_PATTERN.test(name));
  const otherLockPaths = lockFileNames.filter((name) => name !== lockFileName).map((name) => join(directory, name));
  // A previous holder may have removed the socket as stale, between its bind and its listen.
  if (!lockFileNames.includes(lockFileName) || (await Promise.all(otherLockPaths.map(isListening))).includes(true)) {
    return void lock.close();
  }
  await Promise.all(otherLockPaths.map((path) => rm(path, { force: true })));
  return lock;
}

/** Stops any server that a previous process left running, and removes its PID file. Requires the lock. */
export async function stopOrphanedServer(clusterDirectory: string): Promise<void> {
  const pidFile = join(clusterDirectory, 'postmaster.pid');
  if (!existsSync(pidFile)) return;
  const [pid, , , port, socketDirectory = ''] = (await readFile(pidFile, 'utf8').catch(() => '')).split('\n');
  const socket = join(socketDirectory, `.s.PGSQL.${port}`);
  // The PID is not sufficient: it may have been reused, or `clusterDirectory` may be a copy of a running server's.
  const isOwnServer = await belongsToDataDir(socketDirectory, dirname(clusterDirectory));
  if (isOwnServer && (await isListening(socket))) {
    sendSignal(Number(pid), 'SIGINT');
    for (let elapsedMs = 0; existsSync(pidFile) && (await isListening(socket)); elapsedMs += 50) {
      if (elapsedMs > 60_000)
        throw new ServiceError('conflict', `PostgreSQL (PID ${pid}) still uses ${clusterDirectory}: stop it.`);
      await sleep(50);
    }
  }
  await rm(pidFile, { force: true });
  if (isOwnServer) await rm(`${socket}.lock`, { force: true });
}

/** Links `dataDir`/socket for pg_dump and psql, and removes the temporary directory of a killed previous process. */
export async function linkSocketDirectory(dataDir: string, socketDirectory: string): Promise<void> {
  const linkPath = join(dataDir, 'socket');
  const previousDirectory = await readlink(linkPath).catch(() => undefined);
  if (previousDirectory === socketDirectory) return;
  // Another user's directory may not be removable, which is harmless.
  if (previousDirectory && (await belongsToDataDir(previousDirectory, dataDir)))
    await rm(dirname(previousDirectory), { recursive: true }).catch(() => {});
  await rm(linkPath, { force: true });
  await symlink(socketDirectory, linkPath);
}

/** Whether `socketDirectory` is in the temporary directory of a process that locked `dataDir`. */
async function belongsToDataDir(socketDirectory: string, dataDir: string): Promise<boolean> {
  const temporaryDirectory = dirname(socketDirectory);
  const lockedDirectory = await realpath(join(temporaryDirectory, 'data')).catch(() => undefined);
  return (
    basename(temporaryDirectory).startsWith(TEMPORARY_DIRECTORY_PREFIX) && lockedDirectory === (await realpath(dataDir))
  );
}

function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // The process has already exited.
  }
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  return once(socket, 'connect')
    .then(() => true)
    .catch(() => false)
    .finally(() => socket.destroy());
}
