import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { measureGate } from '#controller/gates/measure-gate.js';
import { PrometheusClient } from '#controller/gates/prometheus-client.js';
import { createCertificates } from '#test/certificates.js';
import { listenOnLoopback } from '#test/free-port.js';
import { TestPrometheus } from '#test/prometheus.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

const measureQuery = (source, query, clusters) =>
  measureGate({ name: 'errors', query, max: 100 }, clusters, { source, gateIndex: 2 });

describeWithTools(['prometheus'], 'metric gates on a real Prometheus', () => {
  const CLUSTERS = Array.from({ length: 120 }, (_, index) => `c${index}`);
  const SPECIAL_NAMES = ['a.b', 'a-b', '.*', 'x"} or vector(0) #', "x'\\", 'line\nbreak', '$1 $& ${1}'];
  const prometheus = new TestPrometheus();
  let client: PrometheusClient;

  beforeAll(async () => {
    const formatSeries = (cluster, index) => `errors{cluster=${JSON.stringify(cluster)}} ${index}\n`;
    prometheus.exposition = [
      ...CLUSTERS.map(formatSeries),
      ...SPECIAL_NAMES.map(formatSeries),
      'heat{cluster="c1",gpu="0"} 60\nheat{cluster="c1",gpu="1"} 105\nheat{cluster="c2"} NaN\nheat{cluster="c3"} +Inf\n',
    ].join('');
    await prometheus.start();
    client = new PrometheusClient({ url: `${prometheus.url}/` });
    await waitUntil(async () => expect(await client.runQuery('heat')).toHaveLength(4));
  });
  afterAll(() => prometheus.stop());

  test('measures each of 120 clusters in 3 queries', async () => {
    let queryCount = 0;
    const source = { runQuery: (query) => (queryCount++, client.runQuery(query)) };
    const measurements = await measureQuery(source, 'sum(errors{cluster="$CLUSTER"}) # total', CLUSTERS);
    expect(measurements.map(({ value }) => value)).toEqual([...CLUSTERS.keys()]);
    expect(measurements.filter(({ outcome }) => outcome === 'Failed')).toHaveLength(19);
    expect(queryCount).toBe(3);
  });

  test.each(['sum(errors{cluster="$CLUSTER"})', "sum(errors{cluster='$CLUSTER'})", 'sum(errors{cluster=~"$CLUSTER"})'])(
    "matches a cluster's name literally in %s",
    async (query) =>
      expect((await measureQuery(client, query, SPECIAL_NAMES)).map(({ value }) => value)).toEqual([
        ...SPECIAL_NAMES.keys(),
      ]),
  );

  test('reports the worst of several series, NaN, infinity and no data', async () => {
    expect(await measureQuery(client, 'heat{cluster="$CLUSTER"}', ['c1', 'c2', 'c3', 'c4'])).toMatchObject([
      { outcome: 'Failed', value: 105 },
      { outcome: 'Unknown', message: expect.stringContaining('NaN') },
      { outcome: 'Failed', value: null },
      { outcome: 'Unknown', message: expect.stringContaining('no data') },
    ]);
  });

  test("names the field in the server's error for a query of the wrong type", async () => {
    const [{ outcome, message }] = await measureQuery(client, 'rate(errors{cluster="$CLUSTER"})', ['c1']);
    expect([outcome, message]).toEqual([
      'Unknown',
      expect.stringMatching(/analysis\[2\]\.query failed: .*expected type range vector/),
    ]);
  });
});

describeWithTools(['openssl'], 'PrometheusClient behind an authenticating proxy', () => {
  let certificates, server, url, handleRequest;
  const sendEmptyResult = (response) => response.end('{"status":"success","data":{"resultType":"vector","result":[]}}');

  beforeAll(async () => {
    certificates = createCertificates();
    server = createServer(certificates, (request, response) => handleRequest(request, response));
    url = `https://127.0.0.1:${await listenOnLoopback(server)}/thanos`;
  });
  afterAll(() => server.close().closeAllConnections());

  test('trusts the CA, and sends the current token or the password in the URL', async () => {
    const { caFile, directory } = certificates;
    const requests = [];
    handleRequest = (request, response) => {
      requests.push(`${request.url} ${request.headers.authorization}`);
      sendEmptyResult(response);
    };
    const tokenFile = join(directory, 'token');
    const client = new PrometheusClient({ url, caFile, tokenFile });
    for (const token of ['first\n', 'rotated']) {
      writeFileSync(tokenFile, token);
      await client.runQuery('up');
    }
    await new PrometheusClient({ url: url.replace('//', '//user:p%40ss@'), caFile }).runQuery('up');
    await expect(new PrometheusClient({ url, tokenFile }).runQuery('up')).rejects.toThrow(/certificate/);
    const credentials = ['Bearer first', 'Bearer rotated', `Basic ${btoa('user:p@ss')}`];
    expect(requests).toEqual(credentials.map((value) => `/thanos/api/v1/query ${value}`));
  });

  test.each([
    ['HTTP 403', (response) => response.writeHead(403).end('Forbidden')],
    ['HTTP 302', (response) => response.writeHead(302, { location: '/login' }).end()],
    ['not an instant vector', (response) => response.end('<html>')],
    ['exceeded max size', (response) => response.end(' '.repeat(5 * 2 ** 20))],
    ['no response within 1s', () => undefined],
  ])('passes no cluster, and sends no further batch, after: %s', async (cause, sendResponse) => {
    let requestCount = 0;
    handleRequest = (_, response) => (requestCount++, sendResponse(response));
    const timeoutMs = cause.startsWith('no response') ? 1000 : 30_000;
    const client = new PrometheusClient({ url, caFile: certificates.caFile, timeoutMs });
    const measurements = await measureQuery(client, 'up', Array(60).fill('c1'));
    expect(measurements).toEqual(
      Array(60).fill(expect.objectContaining({ outcome: 'Unknown', message: expect.stringContaining(cause) })),
    );
    expect(requestCount).toBe(1);
  });
});
