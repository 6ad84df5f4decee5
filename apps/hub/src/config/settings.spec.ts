import { readFileSync } from 'node:fs';
import { getVariableName, SERVE_FLAGS } from './flags.js';
import { parseDemoSettings, parseSettings } from './settings.js';

test('the defaults require authentication, listen on loopback and check images', () => {
  expect(parseSettings({})).toMatchObject({
    host: '127.0.0.1',
    port: 8080,
    auth: 'kubernetes',
    imageCheck: 'registry',
    progressGrace: 600_000,
    removalDelay: 30_000,
  });
});

test('an empty value is treated as unset', () => {
  expect(parseSettings({ databaseUrl: '', port: ' ' })).toMatchObject({ databaseUrl: undefined, port: 8080 });
});

test('parses zero, false and lists', () => {
  expect(
    parseSettings({ progressGrace: '0s', port: '0', secretInjection: 'false', hostPaths: '/dev, /lib' }),
  ).toMatchObject({
    progressGrace: 0,
    port: 0,
    secretInjection: false,
    hostPaths: ['/dev', '/lib'],
  });
});

test.each([
  [{ port: '80a' }, 'Set MODFLEET_PORT (--port) to a number from 0 to 65535.'],
  [{ port: '65536' }, 'Set MODFLEET_PORT (--port) to a number from 0 to 65535.'],
  [{ plainHttp: 'yes' }, 'Set MODFLEET_PLAIN_HTTP (--plain-http) to true or false.'],
  [{ hub: 'East' }, 'Set MODFLEET_HUB (--hub) to a name of lower-case letters'],
  [{ progressGrace: '10' }, 'MODFLEET_PROGRESS_GRACE (--progress-grace) to a duration'],
  [{ historyMaxSize: '6m' }, 'a size of 100Mi or more'],
  [{ historyMaxSize: '6GB' }, 'a size of 100Mi or more'],
  [{ historyRetention: '90s' }, 'a duration of 1h or more'],
  [{ mode: 'watch' }, 'one of manage, observe'],
  [{ hostPaths: '/dev,etc' }, 'absolute paths'],
  [{ databaseUrl: 'postgresql://app:50%E0@db/app' }, 'any password percent-encoded'],
  [{ databaseUrl: 'postgresql://app:a#b@db/app' }, 'any password percent-encoded'],
  [{ databaseUrl: 'postgresql:db' }, 'starts with postgresql://'],
  [{ registryProxy: 'http://app:50%@proxy' }, 'any password percent-encoded'],
  [{ host: '0.0.0.0' }, 'set MODFLEET_TLS_CERT_DIR'],
  [{ host: '127.example.com' }, 'set MODFLEET_TLS_CERT_DIR'],
  [{ host: '::', plainHttp: 'true', auth: 'none' }, 'loopback only'],
])('rejects %j', (values, expectedMessage) => expect(() => parseSettings(values)).toThrow(expectedMessage));

test.each(['localhost', '::1', '127.0.0.2'])('host %s requires neither TLS nor authentication', (host) => {
  expect(parseSettings({ host, auth: 'none' }).host).toBe(host);
});

test.each(['postgresql://app@/app?host=/run/postgresql', 'postgres:///app', 'postgres://app:50%25@[::1]:5432/app'])(
  'accepts the database URL %s',
  (databaseUrl) => expect(parseSettings({ databaseUrl }).databaseUrl).toBe(databaseUrl),
);

test('the error for an invalid database URL omits its password', () => {
  expect(() => parseSettings({ databaseUrl: 'mysql://app:hunter2@db/app' })).toThrow(/^Set DATABASE_URL (?!.*hunter2)/);
});

test('the demo has its own defaults and limits', () => {
  expect(parseDemoSettings({})).toEqual({ port: 8080, clusters: 300, seed: 1 });
  expect(() => parseDemoSettings({ clusters: '49' })).toThrow('(--clusters) to a number from 50 to 10000.');
});

test('the manual lists every setting', () => {
  const settingsDocument = readFileSync('docs/settings.md', 'utf8');
  const variableNames = Object.entries(SERVE_FLAGS).map(([key, flag]) => getVariableName(key, flag));
  expect(variableNames.filter((variableName) => !settingsDocument.includes(`\`${variableName}\``))).toEqual([]);
});
