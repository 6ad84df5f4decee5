/** Matches, in JSON text, an escaped backslash (kept), or a NUL or lone surrogate, which PostgreSQL cannot store. */
const ESCAPE_PATTERN = /(\\\\)|\\u(?:0000|d[89a-f]..)/g;

/** Serializes `value` as JSON that PostgreSQL always accepts, since one rejected row would fail its whole batch. */
export const toStorableJson = (value: unknown): string =>
  JSON.stringify(value).replace(ESCAPE_PATTERN, (_, backslash?: string) => backslash ?? '\uFFFD');

/** Returns a copy of `value` that equals the result of storing and reading it. */
export const sanitizeForPostgres = <T>(value: T): T => JSON.parse(toStorableJson(value)) as T;

/** The equivalent of `sanitizeForPostgres` for one string, without its serialization. */
export const toStorableText = (text: string): string => text.toWellFormed().replaceAll('\0', '\uFFFD');
