import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { buildModule } from '#simulator/objects.js';
import { applyMigrations } from '#store/migrations/migrate.js';
import { runSql, startPostgres } from '#test/postgres.js';
import { REPOSITORY_ROOT } from '#test/repository.js';
import { waitUntil } from '#test/wait-until.js';
import { HUB_TOOLS, createLoadedReport, TestHub } from '#test/hub.js';
import { describeWithTools, requireTool } from '#test/tools.js';
import { readV1Fixture } from '#test/v1-fixtures.js';

const POSTGRES_TOOLS = ['pg_dump', 'pg_restore'] as const;

describeWithTools([...HUB_TOOLS, ...POSTGRES_TOOLS], 'backup and restore with the commands in docs/database.md', () => {
  let hub: TestHub;
  let directory: string;
  let embeddedEnv: Record<string, string | undefined>;

  beforeAll(async () => {
    directory = mkdtempSync(join(tmpdir(), 'modfleet-backup-'));
    for (const tool of POSTGRES_TOOLS) symlinkSync(requireTool(tool), join(directory, tool));
    embeddedEnv = { DATABASE_URL: undefined, MODFLEET_DATA_DIR: join(directory, 'data') };
    hub = await TestHub.start();
    await hub.addCluster('edge');
    await hub.apply(buildModule('gpu'));
  });
  afterEach(() => hub.service?.stop());
  afterAll(() => hub?.stop().then(() => rmSync(directory, { recursive: true })));

  function runScript(script: string, databaseUrl = hub.databaseUrl): Promise<unknown> {
    const manualText = readFileSync(join(REPOSITORY_ROOT, 'docs/database.md'), 'utf8');
    for (const command of script.split('; ')) expect(manualText).toContain(command);
    const PATH = [directory, process.env.PATH].join(delimiter);
    const env = { ...embeddedEnv, PATH, DATABASE_URL: databaseUrl };
    return promisify(execFile)('sh', ['-ec', script], { env, cwd: directory });
  }

  async function reportAvailableNodes(availableCount: number): Promise<void> {
    await hub.reportWorkStatus('gpu', 'edge', createLoadedReport(3, 3, availableCount));
    await hub.waitForTargetStatus(
      'gpu',
      'edge',
      availableCount === 3 ? 'Healthy/Available' : 'Degraded/NodesUnavailable',
    );
  }

  const getHistory = async () => (await hub.service.get('/history')).items;

  /** Backs up the database with a Healthy target, makes the target Degraded, and restores the backup. */
  async function expectRoundTrip(
    backUpDatabase: () => Promise<unknown>,
    restoreDatabase: () => Promise<unknown>,
  ): Promise<void> {
    await reportAvailableNodes(3);
    const savedHistory = await getHistory();
    await backUpDatabase();
    for (const availableCount of [1, 3, 1]) await reportAvailableNodes(availableCount);
    const work = await hub.waitForWork('gpu', 'edge');
    await restoreDatabase();
    const transitionAfterGap = { from: { state: 'Healthy' }, to: { state: 'Degraded' }, afterGap: true };
    await waitUntil(async () => expect(await getHistory()).toMatchObject([transitionAfterGap, ...savedHistory]));
    expect(await hub.getTarget('gpu', 'edge')).toMatchObject({ state: 'Degraded', stale: false });
    expect(await hub.waitForWork('gpu', 'edge')).toEqual(work);
  }

  const DUMP_COMMAND = 'pg_dump --format=custom --file=modfleet.dump --dbname="$DATABASE_URL"';
  const RESTORE_COMMAND =
    'pg_restore --clean --if-exists --no-owner --single-transaction --dbname="$DATABASE_URL" modfleet.dump';
  const SET_EMBEDDED_URL = 'DATABASE_URL="postgresql://modfleet@/postgres?host=$MODFLEET_DATA_DIR/socket"';

  test('an external server, while the service is running', async () => {
    await hub.startLeader();
    await expectRoundTrip(
      () => runScript(DUMP_COMMAND),
      () => runScript(RESTORE_COMMAND),
    );
  });

  test('a 0.1.0 backup that is restored into an upgraded database is upgraded again', async () => {
    await using cleanupStack = new AsyncDisposableStack();
    const postgres = cleanupStack.adopt(await startPostgres(), (server) => server.close());
    const url = await postgres.createDatabase();
    const readTables = () =>
      Promise.all(
        ['transitions ORDER BY id', 'silences', 'target_nodes'].map((source) => runSql(url, `TABLE ${source}`)),
      );
    await runSql(url, readV1Fixture('database.sql'));
    await runScript(DUMP_COMMAND, url);
    await applyMigrations(url);
    const upgradedTables = await readTables();
    await runSql(url, `INSERT INTO target_nodes VALUES ('local', 'gpu', 'edge', '[]', 'digest')`);

    await runScript(RESTORE_COMMAND, url);
    await applyMigrations(url);
    expect(await readTables()).toEqual(upgradedTables);
  });

  test('the embedded database, while the service is running', async () => {
    await hub.startLeader(embeddedEnv);
    await expectRoundTrip(
      () => runScript(`${SET_EMBEDDED_URL}; ${DUMP_COMMAND}`),
      () => runScript(`${SET_EMBEDDED_URL}; ${RESTORE_COMMAND}`),
    );
  });

  test("the embedded database's data directory, while the service is stopped", async () => {
    const createOfflineStep = (script: string) => async () => {
      expect(await hub.service.stop()).toBe(0);
      await runScript(script);
      await hub.startLeader(embeddedEnv);
    };
    await hub.startLeader(embeddedEnv);
    await expectRoundTrip(
      createOfflineStep('tar -czf modfleet.tgz -C "$MODFLEET_DATA_DIR" postgres'),
      createOfflineStep('rm -r "$MODFLEET_DATA_DIR/postgres"; tar -xzf modfleet.tgz -C "$MODFLEET_DATA_DIR"'),
    );
  });
});
