import { CronExpressionParser, type CronExpression } from 'cron-parser';
import { fromLocalTime, toLocalTime } from './time-zone.js';

/** The parser also accepts a field for seconds, fills in missing fields, and replaces `H` with a random value. */
const FIVE_FIELDS_PATTERN = /^\S+(\s+\S+){4}$/;
const MACRO_PATTERN = /^@(yearly|annually|monthly|weekly|daily|midnight|hourly)$/;
const HASHED_VALUE_PATTERN = /(?<![a-z])H/i;

/** A cron schedule. The parser uses local times only, so that only `fromLocalTime` handles daylight saving time. */
export class CronSchedule {
  readonly #expression: CronExpression;

  /** Throws an Error that names the cause if `text` is invalid, or matches no date. */
  constructor(text: string) {
    if (!FIVE_FIELDS_PATTERN.test(text.trim()) && !MACRO_PATTERN.test(text))
      throw new Error('expected 5 fields: minute, hour, day of month, month and day of week');
    if (HASHED_VALUE_PATTERN.test(text) && !MACRO_PATTERN.test(text)) throw new Error('H is not supported');
    this.#expression = CronExpressionParser.parse(text, { tz: 'UTC', currentDate: new Date(0) });
    if (!this.#expression.hasNext()) throw new Error('it matches no date');
  }

  /** The first start after `time`, in epoch milliseconds. */
  getNextStartTime(time: number, timeZone: string): number {
    this.#expression.reset(new Date(toLocalTime(time, timeZone)));
    // During a repeated daylight saving hour, the next local time can be at or before `time`.
    for (;;) {
      const startTime = fromLocalTime(this.#expression.next().getTime(), timeZone);
      if (startTime > time) return startTime;
    }
  }
}
