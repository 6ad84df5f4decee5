import { SoakStatistics } from './statistics.js';

test.each([
  ['a heap that grows throughout is a violation', 1, 30, (index) => ({ heapMiB: 50 + index })],
  ['an RSS that grows throughout is a violation', 1, 30, (index) => ({ rssMiB: 150 + 3 * index })],
  ['growth during the warm-up is not a violation', 0, 30, (index) => ({ heapMiB: 50 + Math.min(index, 10) })],
  ['an RSS that returns to its peak is not a violation', 0, 30, (index) => ({ rssMiB: index % 20 < 10 ? 250 : 170 })],
  ['the memory of a short run is not checked', 0, 6, (index) => ({ heapMiB: 50 + 10 * index })],
])('%s', (_name, violationCount, roundCount, getSample) => {
  const statistics = new SoakStatistics();
  const round = { faultNames: [], reportCount: 0, recoveryMs: 0, heapMiB: 50, rssMiB: 150 };
  for (let index = 0; index < roundCount; index++) statistics.recordRound({ ...round, ...getSample(index) });
  expect(statistics.findViolations()).toHaveLength(violationCount);
});
