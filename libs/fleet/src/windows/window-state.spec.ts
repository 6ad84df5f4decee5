import * as fc from 'fast-check';
import { buildWindow } from '#simulator/objects.js';
import { toWindowView } from './window.js';
import { WindowSet } from './window-set.js';

const NIGHTLY_SPEC = { type: 'Allow', schedule: '0 2 * * *', duration: '3h' };
const createWindowSet = (...specs) =>
  new WindowSet(specs.map((spec, index) => toWindowView(buildWindow(`w${index}`, spec))));
const formatTime = (time) => (time && time < Infinity ? new Date(time).toISOString().slice(0, 16) : 'never');

function describeState(specs, time, timeZone?, labels = {}) {
  const { hold, closesAt } = createWindowSet(...specs).getState('gpu', { labels, timeZone }, Date.parse(`${time}Z`));
  return hold ? `${hold.reason} until ${formatTime(hold.until)}` : `open until ${formatTime(closesAt)}`;
}

test.each([
  ['2027-01-08T01:59:59.999', undefined, 'Window until 2027-01-08T02:00'],
  ['2027-01-08T02:00', undefined, 'open until 2027-01-08T05:00'],
  ['2027-01-08T05:00', undefined, 'Window until 2027-01-09T02:00'],
  ['2027-01-08T05:00', 'Asia/Kolkata', 'Window until 2027-01-08T20:30'],
  ['2027-07-08T12:00', 'Europe/Berlin', 'Window until 2027-07-09T00:00'],
  // 02:00 is skipped, so the window opens at the daylight saving transition, and lasts its whole duration.
  ['2027-03-27T12:00', 'Europe/Berlin', 'Window until 2027-03-28T01:00'],
  ['2027-03-28T01:00', 'Europe/Berlin', 'open until 2027-03-28T04:00'],
  // 02:00 occurs at 00:00 and at 01:00 UTC, and the window opens once.
  ['2027-10-31T01:30', 'Europe/Berlin', 'open until 2027-10-31T03:00'],
  ['2027-10-31T03:00', 'Europe/Berlin', 'Window until 2027-11-01T01:00'],
  ['2027-01-08T02:00', 'Mars/Olympus', 'InvalidWindow until never'],
  ['2027-01-08T02:00', '', 'InvalidWindow until never'],
])('a nightly window at %s in %s is: %s', (time, timeZone, expected) => {
  expect(describeState([NIGHTLY_SPEC], time, timeZone)).toBe(expected);
});

test("a cluster's time zone overrides the window's", () => {
  const windows = [{ ...NIGHTLY_SPEC, timeZone: 'Asia/Tokyo' }];
  expect(describeState(windows, '2027-01-08T12:00')).toBe('Window until 2027-01-08T17:00');
  expect(describeState(windows, '2027-01-08T12:00', 'America/New_York')).toBe('Window until 2027-01-09T07:00');
});

const FREEZE_SPEC = { type: 'Deny', from: '2027-01-08T03:00', until: '2030-01-01T12:00' };

test.each([
  ['a freeze shortens a window', [NIGHTLY_SPEC, FREEZE_SPEC], '2027-01-08T02:00', 'open until 2027-01-08T03:00'],
  [
    'a freeze holds until the next window',
    [NIGHTLY_SPEC, FREEZE_SPEC],
    '2027-01-08T03:00',
    'Freeze until 2030-01-02T02:00',
  ],
  ['a window reopens after a freeze', [NIGHTLY_SPEC, FREEZE_SPEC], '2028-01-08T12:00', 'Freeze until 2030-01-02T02:00'],
  ['an ended freeze has no effect', [FREEZE_SPEC], '2030-01-01T12:00', 'open until never'],
  ['an ended Allow stays closed', [{ ...FREEZE_SPEC, type: 'Allow' }], '2031-01-01T00:00', 'Window until never'],
  [
    'adjacent windows merge',
    [NIGHTLY_SPEC, { ...NIGHTLY_SPEC, schedule: '0 5 * * *' }],
    '2027-01-08T02:00',
    'open until 2027-01-08T08:00',
  ],
  [
    'an endless schedule terminates',
    [{ ...NIGHTLY_SPEC, schedule: '* * * * *' }],
    '2027-01-08T02:00',
    'open until never',
  ],
  [
    'an equal Deny never opens',
    [NIGHTLY_SPEC, { ...NIGHTLY_SPEC, type: 'Deny' }],
    '2027-01-08T02:00',
    'Freeze until never',
  ],
  ['another module is unaffected', [{ ...NIGHTLY_SPEC, modules: ['nic'] }], '2027-01-08T12:00', 'open until never'],
  [
    'an invalid window denies',
    [NIGHTLY_SPEC, { ...NIGHTLY_SPEC, duration: '3' }],
    '2027-01-08T02:00',
    'InvalidWindow until never',
  ],
  [
    'an invalid window keeps a valid scope',
    [{ ...NIGHTLY_SPEC, duration: '3', modules: ['nic'] }],
    '2027-01-08T02:00',
    'open until never',
  ],
  [
    'an invalid scope matches everything',
    [{ ...NIGHTLY_SPEC, module: ['nic'] }],
    '2027-01-08T02:00',
    'InvalidWindow until never',
  ],
])('%s', (_, specs, time, expected) => {
  expect(describeState(specs, time)).toBe(expected);
});

test('a freeze is local to each cluster unless it has an offset', () => {
  expect(describeState([FREEZE_SPEC], '2027-01-01T00:00', 'Asia/Tokyo')).toBe('open until 2027-01-07T18:00');
  const absoluteFreeze = { ...FREEZE_SPEC, from: '2027-01-08T03:00:00Z' };
  expect(describeState([absoluteFreeze], '2027-01-01T00:00', 'Asia/Tokyo')).toBe('open until 2027-01-08T03:00');
});

test.each([
  [{ schedule: '0 2 * *' }, 'spec.schedule: "0 2 * *" is not a cron schedule: expected 5 fields'],
  [{ schedule: '0 0 2 * * *' }, 'expected 5 fields'],
  [{ schedule: '0 25 * * *' }, 'spec.schedule'],
  [{ schedule: '0 2 30 2 *' }, 'spec.schedule'],
  [{ schedule: '0 2 31 2,4 *' }, 'spec.schedule'],
  [{ schedule: 'H 2 * * *' }, 'H is not supported'],
  [{ duration: '0s' }, 'spec.duration'],
  [{ duration: undefined }, 'spec.duration: is required'],
  [{ timeZone: 'Europe/Berlim' }, 'spec.timeZone'],
  [{ type: undefined }, 'spec.type'],
  [{ modules: [] }, 'spec.modules'],
  [{ from: '2027-01-01' }, 'spec.from: is not allowed'],
  [{ schedule: null, duration: null, from: '2027-02-30', until: '2028-01-01' }, 'spec.from'],
  [{ schedule: null, duration: null, from: '2027-02-03', until: '2027-01-01' }, 'spec.until: must be later'],
])('%j is an error', (overrides, expected) => {
  expect(toWindowView(buildWindow('w', { ...NIGHTLY_SPEC, ...overrides })).error).toContain(expected);
});

test.each(['0 2 * * THU', '0 2 * MAR-MAY *', '0 2 29 2 *', '@monthly', '0 2 * * 6#1'])('%s is valid', (schedule) => {
  expect(toWindowView(buildWindow('w', { ...NIGHTLY_SPEC, schedule })).error).toBeUndefined();
});

test('a daily window opens once on each local day around a clock change, at its local time unless that is skipped', async () => {
  const clockChanges = fc.constantFrom(
    ['Europe/Berlin', '2027-03-28'],
    ['Europe/Berlin', '2027-10-31'],
    ['America/Santiago', '2027-09-05'],
    ['Australia/Lord_Howe', '2027-04-04'],
    ['Australia/Lord_Howe', '2027-10-03'],
  );
  const property = fc.property(clockChanges, fc.nat(4), fc.nat(59), ([timeZone, date], hour, minute) => {
    const windowSet = createWindowSet({ type: 'Allow', schedule: `${minute} ${hour} * * *`, duration: '10m' });
    const getState = (time) => windowSet.getState('gpu', { labels: {}, timeZone }, time);
    const firstDay = Temporal.PlainDate.from(date).subtract({ days: 1 });
    let time = firstDay.toZonedDateTime(timeZone).epochMilliseconds - 1;
    for (const dayOffset of [0, 1, 2]) {
      const startTime = getState(time).hold.until;
      const expected = firstDay.add({ days: dayOffset }).toPlainDateTime({ hour, minute });
      const toLocalDateTime = (instant) =>
        Temporal.Instant.fromEpochMilliseconds(instant).toZonedDateTimeISO(timeZone).toPlainDateTime();
      expect(Temporal.PlainDateTime.compare(toLocalDateTime(startTime), expected)).toBeGreaterThanOrEqual(0);
      expect(Temporal.PlainDateTime.compare(toLocalDateTime(startTime - 1), expected)).toBe(-1);
      time = getState(startTime).closesAt;
      expect(time).toBe(startTime + 600_000);
    }
  });
  await fc.assert(property, { seed: 18, numRuns: 40 });
});
