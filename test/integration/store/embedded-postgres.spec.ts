import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  chmodSync,
  chownSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { pino } from 'pino';
import { startEmbeddedPostgres, type EmbeddedPostgres } from '#store/embedded/embedded-postgres.js';
import { lockDataDir } from '#store/embedded/lock.js';
import { REPOSITORY_ROOT } from '#test/repository.js';
import { waitUntil } from '#test/wait-until.js';
import { runSql } from '#test/postgres.js';
import { copyPostgresTemplate } from '#test/postgres-template.js';

let parentDirectory: string;
let dataDir: string;
const runningServers: EmbeddedPostgres[] = [];
const children: ChildProcess[] = [];

beforeEach(() => {
  parentDirectory = mkdtempSync(join(tmpdir(), 'modfleet-embedded-'));
  // Too long for a socket's path, with a space, and in a directory that only its owner can access.
  dataDir = join(parentDirectory, 'my data', 'x'.repeat(120));
});
afterEach(async () => {
  for (const child of children.splice(0)) child.kill('SIGKILL');
  await Promise.all(runningServers.splice(0).map((postgres) => postgres.stop()));
  rmSync(parentDirectory, { recursive: true });
});

async function startDatabase(directory = dataDir): Promise<string> {
  runningServers.push(await startEmbeddedPostgres({ dataDir: directory, log: pino({ level: 'silent' }) }));
  return runningServers.at(-1).url;
}

/** Runs the compiled code in a child process, which stops when its stdin closes. */
async function startInChildProcess(
  options: object = {},
): Promise<{ child: ChildProcess; url: string; getLog: () => string }> {
  const script = `
    import { pino } from 'pino';
    import { startEmbeddedPostgres } from '#store/embedded/embedded-postgres.js';
    const postgres = await startEmbeddedPostgres({ dataDir: process.argv[1], log: pino(process.stderr) });
    console.log(postgres.url);
    process.stdin.resume().on('end', postgres.stop);`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script, dataDir], {
    cwd: REPOSITORY_ROOT,
    ...options,
  });
  children.push(child);
  let stderr = '';
  child.stderr.on('data', (text) => (stderr += text));
  const exitPromise = once(child, 'close').then(() => Promise.reject(new Error(stderr)));
  const [url] = await Promise.race([once(createInterface(child.stdout), 'line'), exitPromise]);
  return { child, url, getLog: () => stderr };
}

const getServerPid = (): number => parseInt(readFileSync(join(dataDir, 'postgres/postmaster.pid'), 'utf8'));
const writeMarker = (url: string) => runSql(url, 'SET synchronous_commit = on; CREATE TABLE marker AS SELECT 1 AS id');
const expectMarker = (url: string) =>
  waitUntil(async () => expect(await runSql(url, 'TABLE marker')).toEqual([{ id: 1 }]));

test('opens no TCP port, locks its data directory, and restarts after a crash', async () => {
  const url = await startDatabase();
  expect(await runSql(url, 'SHOW listen_addresses')).toEqual([{ listen_addresses: '' }]);
  await expect(startDatabase()).rejects.toThrow(/^Another modfleet is using .*MODFLEET_DATA_DIR/);
  await writeMarker(url);
  process.kill(getServerPid(), 'SIGKILL');
  await expectMarker(url);
});

test.each([
  ['alone', false],
  ['along with its database', true],
])('keeps its data and removes its temporary files when modfleet is killed %s', async (_, shouldKillDatabase) => {
  await copyPostgresTemplate(dataDir);
  const { child, url } = await startInChildProcess();
  await writeMarker(url);
  const [pid, socketDirectory] = [getServerPid(), readlinkSync(join(dataDir, 'socket'))];
  if (shouldKillDatabase) process.kill(-pid, 'SIGKILL');
  child.kill('SIGKILL');
  await once(child, 'exit');
  await expectMarker(await startDatabase());
  expect(getServerPid()).not.toBe(pid);
  expect(existsSync(socketDirectory)).toBe(false);
});

test("starting on a copy of a data directory does not stop the original's server", async () => {
  await copyPostgresTemplate(dataDir);
  const url = await startDatabase();
  const startTime = await runSql(url, 'SELECT pg_postmaster_start_time()');
  const copyDirectory = join(parentDirectory, 'copy');
  cpSync(dataDir, copyDirectory, { recursive: true, filter: (path) => !path.endsWith('.lock') });
  await runSql(await startDatabase(copyDirectory), 'SELECT');
  expect(await runSql(url, 'SELECT pg_postmaster_start_time()')).toEqual(startTime);
});

test('a server that fails to start does not block the caller, and is retried', async () => {
  await copyPostgresTemplate(dataDir);
  await writeMarker(await startDatabase());
  await runningServers.pop().stop();
  const settingsFile = join(dataDir, 'postgres/postgresql.auto.conf');
  appendFileSync(settingsFile, 'invalid');
  const url = await startDatabase();
  await expect(runSql(url, 'SELECT')).rejects.toThrow('ENOENT');
  writeFileSync(settingsFile, '');
  await expectMarker(url);
});

test('a server in recovery does not block the caller, and is not restarted', async () => {
  await copyPostgresTemplate(dataDir);
  // A standby with hot_standby off stays in recovery, and rejects connections, until it is promoted.
  writeFileSync(join(dataDir, 'postgres/standby.signal'), '');
  appendFileSync(join(dataDir, 'postgres/postgresql.auto.conf'), 'hot_standby = off');
  const { child, url, getLog } = await startInChildProcess({ timeout: 20_000 });
  const pid = getServerPid();
  await expect(runSql(url, 'SELECT')).rejects.toMatchObject({ code: '57P03' });
  writeFileSync(join(dataDir, 'postgres/promote'), '');
  process.kill(pid, 'SIGUSR1');
  await waitUntil(() => writeMarker(url));
  expect(getServerPid()).toBe(pid);
  child.stdin.end();
  await once(child, 'close');
  expect(getLog()).toContain('is still starting');
  expect(getLog()).not.toContain('FATAL');
});

test.each([
  ['while it runs', false],
  ['before a restart', true],
])('recovers if its temporary directory is deleted %s', async (_, shouldKillDatabase) => {
  await copyPostgresTemplate(dataDir);
  const url = await startDatabase();
  await writeMarker(url);
  const pid = getServerPid();
  rmSync(dirname(readlinkSync(join(dataDir, 'socket'))), { recursive: true });
  if (shouldKillDatabase) process.kill(pid, 'SIGKILL');
  await expectMarker(url);
});

test('exactly one of several concurrent starts takes the lock of a killed process', async () => {
  for (let round = 0; round < 3; round++) {
    writeFileSync(join(parentDirectory, 'modfleet.lock'), '');
    const attempts = await Promise.allSettled([1, 2, 3].map(() => lockDataDir(parentDirectory, parentDirectory)));
    const locks = attempts.flatMap(({ value }) => value ?? []);
    const lockFiles = readdirSync(parentDirectory);
    for (const lock of locks) lock.close();
    expect([locks.length, lockFiles.length]).toEqual([1, 1]);
  }
});

test('a data directory of another major version is reported with both versions, and is not modified', async () => {
  mkdirSync(join(dataDir, 'postgres'), { recursive: true });
  writeFileSync(join(dataDir, 'postgres/PG_VERSION'), '17\n');
  const { getLog } = await startInChildProcess();
  await waitUntil(() => expect(getLog()).toMatch(/created by PostgreSQL 17, and the embedded one is 18: .*pg_upgrade/));
  expect(readdirSync(join(dataDir, 'postgres'))).toEqual(['PG_VERSION']);
});

test('a read-only data directory does not block the caller, and is used once it is writable', async () => {
  // Permissions do not restrict root.
  const account = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  mkdirSync(dataDir, { recursive: true });
  chmodSync(parentDirectory, 0o755);
  if (account.uid) chownSync(dataDir, account.uid, account.gid);
  chmodSync(dataDir, 0o500);
  const { child, url, getLog } = await startInChildProcess(account);
  await waitUntil(() => expect(getLog()).toMatch(/EACCES.*failed to start; retrying/));
  chmodSync(dataDir, 0o700);
  await waitUntil(() => writeMarker(url));
  child.stdin.end();
  await once(child, 'exit');
});

test('a data directory that cannot be created fails with a one-line error', async () => {
  writeFileSync(join(parentDirectory, 'my data'), '');
  await expect(startDatabase()).rejects.toThrow(/^Cannot start PostgreSQL in .*or set DATABASE_URL: ENOTDIR[^\n]*$/);
});

// Only root can become another user, who must be able to read the checkout. CI has both, and nss_wrapper.
const unnamedUser = { uid: 1_000_680_000, gid: 0, env: { PATH: process.env.PATH, LD_PRELOAD: 'libnss_wrapper.so' } };
const probeResult = spawnSync(process.execPath, ['--check', join(REPOSITORY_ROOT, 'bin/modfleet.js')], unnamedUser);
if (process.env.CI === 'true' || (probeResult.status === 0 && probeResult.stderr.length === 0)) {
  test("runs under a UID that has no name, as OpenShift's, and root can take over its data directory", async () => {
    chmodSync(parentDirectory, 0o770);
    const { child, url } = await startInChildProcess({ ...unnamedUser, env: { PATH: process.env.PATH } });
    await writeMarker(url);
    child.stdin.end();
    await once(child, 'exit');
    await expectMarker(await startDatabase());
  });
}
