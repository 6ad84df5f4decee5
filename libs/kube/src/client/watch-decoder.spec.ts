import * as fc from 'fast-check';
import type { KubeObject, WatchEvent } from './api.js';
import { MAX_EVENT_BYTES, WatchDecoder } from './watch-decoder.js';

const PROPERTY_OPTIONS = { seed: 1, numRuns: 300 };

const eventArbitrary = fc.record({
  type: fc.constantFrom('ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK'),
  object: fc.record({
    metadata: fc.record({ resourceVersion: fc.nat().map(String), name: fc.string({ unit: 'binary' }) }),
    spec: fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }),
  }),
});
const eventListArbitrary = fc.array(eventArbitrary, { minLength: 1, maxLength: 6 });
const encodeEvents = (events: unknown[]): Buffer =>
  Buffer.from(events.map((event) => `${JSON.stringify(event)}\n`).join(''));
const cloneAsJson = (events: unknown[]): unknown[] => JSON.parse(JSON.stringify(events));

function decodeBody(body: Buffer, splitOffsets: number[] = []): { events: WatchEvent<KubeObject>[]; error?: Error } {
  const events: WatchEvent<KubeObject>[] = [];
  const decoder = new WatchDecoder<KubeObject>((event) => events.push(event));
  const chunkEnds = [...splitOffsets.map((offset) => offset % (body.length + 1)).sort((a, b) => a - b), body.length];
  try {
    chunkEnds.forEach((endOffset, index) => decoder.write(body.subarray(chunkEnds[index - 1] ?? 0, endOffset)));
    decoder.end();
    return { events };
  } catch (error) {
    return { events, error: error as Error };
  }
}

test('the decoded events do not depend on the chunk boundaries', async () => {
  await fc.assert(
    fc.property(eventListArbitrary, fc.array(fc.nat(), { maxLength: 60, size: 'max' }), (events, splitOffsets) => {
      expect(decodeBody(encodeEvents(events), splitOffsets)).toEqual({ events: cloneAsJson(events) });
    }),
    PROPERTY_OPTIONS,
  );
});

test('a truncated body yields its complete events, and fails unless it ends at an event boundary', async () => {
  await fc.assert(
    fc.property(eventListArbitrary, fc.nat(), (events, truncationOffset) => {
      const body = encodeEvents(events).subarray(0, truncationOffset % encodeEvents(events).length);
      const completeEvents = events.slice(0, body.filter((byte) => byte === 0x0a).length);
      const { events: decodedEvents, error } = decodeBody(body);
      expect(decodedEvents).toEqual(cloneAsJson(completeEvents));
      expect(error === undefined).toBe(body.length === encodeEvents(completeEvents).length);
    }),
    PROPERTY_OPTIONS,
  );
});

test('arbitrary input yields only events with a known type and a numeric resourceVersion', async () => {
  const objectArbitrary = fc.oneof(
    fc.jsonValue(),
    fc.record({ metadata: fc.record({ resourceVersion: fc.jsonValue() }) }),
  );
  const typeArbitrary = fc.oneof(fc.constantFrom('ADDED', 'ERROR'), fc.jsonValue());
  const bodyArbitrary = fc.oneof(
    fc.uint8Array().map((bytes) => Buffer.concat([bytes, Buffer.from('\n')])),
    fc
      .oneof(fc.jsonValue(), fc.record({ type: typeArbitrary, object: objectArbitrary }))
      .map((value) => encodeEvents([value])),
  );
  await fc.assert(
    fc.property(bodyArbitrary, (body) => {
      const { events, error } = decodeBody(body);
      expect(events.length > 0).toBe(error === undefined);
      for (const { type, object } of events) {
        expect(`${type} ${object.metadata.resourceVersion}`).toMatch(/^(ADDED|MODIFIED|DELETED|BOOKMARK) \d+$/);
      }
    }),
    { ...PROPERTY_OPTIONS, numRuns: 2000 },
  );
});

test('an ERROR event ends the stream with its status', () => {
  const addedEvent = { type: 'ADDED', object: { metadata: { resourceVersion: '1' } } };
  const expiredEvent = { type: 'ERROR', object: { code: 410, reason: 'Expired' } };
  expect(decodeBody(encodeEvents([addedEvent, expiredEvent, addedEvent]))).toMatchObject({
    events: [addedEvent],
    error: { status: 410 },
  });
});

test('a line that exceeds MAX_EVENT_BYTES is rejected', () => {
  expect(decodeBody(Buffer.alloc(MAX_EVENT_BYTES + 1, 'x'), [1000]).error!.message).toContain('larger than');
});
