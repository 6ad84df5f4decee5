import DefaultSequencer from '@jest/test-sequencer';

/**
 * For each directory, the fraction of the queue over which its specs are spread. The first match applies. A directory
 * with longer specs has a smaller fraction, so that none of them runs alone at the end.
 */
const QUEUE_FRACTIONS = Object.entries({
  '/test/e2e/faults/': 0.2,
  '/test/e2e/': 0.45,
  '/test/integration/': 0.8,
});

const getQueueFraction = ({ path }) => QUEUE_FRACTIONS.find(([directory]) => path.includes(directory))?.[1] ?? 1;

/** Interleaves the tiers, so that CPU-bound specs run while e2e specs wait for timeouts. */
export default class Sequencer extends DefaultSequencer {
  sort(tests) {
    return [...Map.groupBy(super.sort(tests), getQueueFraction)]
      .flatMap(([fraction, group]) => group.map((test, index) => ({ test, rank: (fraction * index) / group.length })))
      .sort((a, b) => a.rank - b.rank)
      .map(({ test }) => test);
  }
}
