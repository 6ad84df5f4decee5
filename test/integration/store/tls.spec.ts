import { copyFileSync, chmodSync, chownSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { ConnectionPool } from '#store/database/connection-pool.js';
import { getServerAccount } from '#store/embedded/account.js';
import { PostgresServer } from '#store/embedded/postgres-server.js';
import { createCertificates } from '#test/certificates.js';
import { getFreePort } from '#test/free-port.js';
import { ObservedFleet } from '#test/observed-fleet.js';
import { runSql } from '#test/postgres.js';
import { copyPostgresTemplate } from '#test/postgres-template.js';
import { closeStores, openLeaderStore } from '#test/stores.js';

const directory = mkdtempSync(join(tmpdir(), 'modfleet-tls-'));
const [trustedCertificates, untrustedCertificates] = ['trusted', 'untrusted'].map((name) =>
  createCertificates(join(directory, name)),
);
const ROOT_CERTIFICATES = { none: '', trusted: trustedCertificates.caFile, untrusted: untrustedCertificates.caFile };

/** Each role is named after the connections that the server accepts for it. */
const HBA_RULES = `
local all all trust
hostssl all tls_only 127.0.0.0/8 scram-sha-256
hostnossl all plain_only 127.0.0.0/8 scram-sha-256
host all either 127.0.0.0/8 scram-sha-256
hostssl all localhost 127.0.0.0/8 cert
`;

let server: PostgresServer;
let port: number;

beforeAll(async () => {
  port = await getFreePort();
  // The certificate is valid for 127.0.0.1, and not for 127.0.0.2.
  const settings = { listen_addresses: '127.0.0.1,127.0.0.2', port: String(port) };
  await copyPostgresTemplate(join(directory, 'data'));
  server = new PostgresServer(join(directory, 'data'), pino({ level: 'silent' }), settings);
  await server.start();
  const { uid = process.getuid(), gid = process.getgid() } = getServerAccount();
  for (const [source, name] of Object.entries({
    'tls.crt': 'server.crt',
    'tls.key': 'server.key',
    'ca.crt': 'ca.crt',
  })) {
    const path = join(directory, 'data/postgres', name);
    copyFileSync(join(trustedCertificates.directory, source), path);
    chownSync(path, uid, gid);
    chmodSync(path, 0o600);
  }
  writeFileSync(join(directory, 'data/postgres/pg_hba.conf'), HBA_RULES);
  for (const statement of [
    ...['tls_only', 'plain_only', 'either', 'localhost'].map((role) => `CREATE ROLE ${role} LOGIN PASSWORD 'a+b/c'`),
    'CREATE DATABASE fleet OWNER tls_only',
    'ALTER SYSTEM SET ssl = on',
    `ALTER SYSTEM SET ssl_ca_file = 'ca.crt'`,
  ]) {
    await runSql(server.getUrl(), statement);
  }
  await server.stop();
  await server.start();
});
afterAll(async () => {
  await closeStores();
  await server?.close();
  rmSync(directory, { recursive: true });
});

const buildUrl = (role: string, query: string, host = '127.0.0.1') =>
  `postgresql://${role}:a+b%2Fc@${host}:${port}/fleet?${query}`;

async function getTransport(url: string): Promise<string> {
  const pool = new ConnectionPool(url, { maxConnections: 1, statementTimeoutMs: 5000 });
  const text = `SELECT CASE WHEN ssl THEN 'tls' ELSE 'plain' END AS transport FROM pg_stat_ssl WHERE pid = pg_backend_pid()`;
  return pool
    .queryRows({ text, values: [] })
    .then(([{ transport }]) => transport)
    .catch(() => 'error')
    .finally(() => pool.close());
}

const SSL_MODES = ['', 'disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];

// The outcomes are those of psql 18, for each of SSL_MODES.
test.each([
  ['tls_only', 'none', '127.0.0.1', 'tls error tls tls tls error error'],
  ['tls_only', 'trusted', '127.0.0.1', 'tls error tls tls tls tls tls'],
  ['tls_only', 'trusted', '127.0.0.2', 'tls error tls tls tls tls error'],
  ['tls_only', 'untrusted', '127.0.0.1', 'error error error error error error error'],
  ['plain_only', 'none', '127.0.0.1', 'plain plain plain plain error error error'],
  ['either', 'none', '127.0.0.1', 'tls plain plain tls tls error error'],
  ['either', 'untrusted', '127.0.0.1', 'plain plain plain plain error error error'],
])('role %s with root certificate %s at %s connects as psql does', async (role, rootCertificate, host, expected) => {
  const urls = SSL_MODES.map((mode) => {
    const query = [
      mode && `sslmode=${mode}`,
      ROOT_CERTIFICATES[rootCertificate] && `sslrootcert=${ROOT_CERTIFICATES[rootCertificate]}`,
    ];
    return buildUrl(role, query.filter(Boolean).join('&'), host);
  });
  expect((await Promise.all(urls.map(getTransport))).join(' ')).toBe(expected);
});

test('authenticates with a client certificate', async () => {
  const query = `sslcert=${trustedCertificates.directory}/tls.crt&sslkey=${trustedCertificates.directory}/tls.key`;
  expect(await getTransport(buildUrl('localhost', query))).toBe('tls');
  expect(await getTransport(buildUrl('localhost', ''))).toBe('error');
});

test('the store migrates, writes and listens on a TLS-only server with no sslmode', async () => {
  const store = await openLeaderStore(buildUrl('tls_only', ''), new ObservedFleet().setCluster('a'));
  expect([(await store.repository.getSummary({})).clusters, store.status.errorCount]).toEqual([1, 0]);
});
