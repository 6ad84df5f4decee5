import { createHash } from 'node:crypto';

/** A deterministic pseudorandom generator: equal seeds produce equal sequences. */
export class SeededRandom {
  private drawCount = 0;

  constructor(private readonly seed: number | string) {}

  /** Returns a number in the range [0, 1). */
  nextFloat(): number {
    return createHash('sha256').update(`${this.seed}/${this.drawCount++}`).digest().readUInt32BE() / 2 ** 32;
  }

  /** Returns an integer in the range [min, max]. */
  nextInteger(min: number, max: number): number {
    return min + Math.floor(this.nextFloat() * (max - min + 1));
  }

  /** Returns true with `probability`. */
  nextBoolean(probability: number): boolean {
    return this.nextFloat() < probability;
  }

  pickItem<T>(items: readonly T[]): T {
    return items[this.nextInteger(0, items.length - 1)]!;
  }
}
