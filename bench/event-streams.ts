import assert from 'node:assert/strict';
import { MAX_EVENT_STREAMS } from '#api/events/events.service.js';
import type { BenchmarkEnvironment } from './environment.js';
import { HttpClient } from './http-client.js';
import { getMedian, runSequentially, type BenchmarkOptions, type Measurement } from './measurement.js';
import { measureChanges, type ChangeSource } from './status-change.js';

/** Latency from a patch until every client of `GET /events` has received it. Baseline: one client. */
export async function benchmarkEventStreams(
  environment: BenchmarkEnvironment,
  source: ChangeSource,
  { repeatCount, logProgress }: BenchmarkOptions,
): Promise<Measurement> {
  logProgress('Event streams');
  const measureRepeats = (streamCount: number): Promise<number[]> =>
    runSequentially(repeatCount, () => measureMedianLatency(environment, source, streamCount));
  return {
    name: `One ${source.name}, until ${MAX_EVENT_STREAMS} clients of \`GET /events\` have it, median (baseline: one)`,
    unit: 'ms',
    product: await measureRepeats(MAX_EVENT_STREAMS),
    baseline: await measureRepeats(1),
  };
}

async function measureMedianLatency(
  { hub }: BenchmarkEnvironment,
  source: ChangeSource,
  streamCount: number,
): Promise<number> {
  const { pool, headers } = new HttpClient(hub.service.url, { token: hub.kube.adminToken });
  try {
    const streams = await runSequentially(streamCount, async () => {
      const { statusCode, body } = await pool.request({ method: 'GET', path: '/api/v1/events', headers });
      assert.equal(statusCode, 200);
      return body.on('error', () => undefined)[Symbol.asyncIterator]();
    });
    const latenciesMs = await measureChanges(source, ({ metadata }) =>
      Promise.all(streams.map((stream) => readUntil(stream, `"cluster":"${metadata.namespace}"`))),
    );
    return getMedian(latenciesMs);
  } finally {
    await pool.destroy();
  }
}

/** Keep-alive frames end each read within 10 s, so the deadline is checked even if no event arrives. */
async function readUntil(stream: AsyncIterator<unknown>, expectedText: string): Promise<void> {
  const deadline = performance.now() + 30_000;
  for (let text = ''; !text.includes(expectedText);) {
    const chunk = await stream.next();
    assert(!chunk.done && performance.now() < deadline, `The event stream lacks ${expectedText}`);
    text += String(chunk.value);
  }
}
