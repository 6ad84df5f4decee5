/** Formats `count` with a pluralized `noun`: "1 node", "3 nodes". */
export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Joins the first `maxItems` of `items`: "a, b, c and 4 more". */
export function formatList(items: readonly string[], maxItems = 3): string {
  const joinedItems = items.slice(0, maxItems).join(', ');
  return items.length > maxItems ? `${joinedItems} and ${items.length - maxItems} more` : joinedItems;
}

/** Returns `['and 4 more']` if `total` exceeds the length of `items`, and `[]` otherwise. */
export function formatRemainder({ items, total }: { items: unknown[]; total: number }): string[] {
  return total > items.length ? [`and ${total - items.length} more`] : [];
}

const UNPRINTABLE_PATTERN = /[\p{Cc}\p{Cs}\p{Bidi_Control}]+/gu;

/**
 * Truncates untrusted `text` to `maxLength` and replaces control characters, so that it is safe to store and display.
 */
export function sanitizeText(text: unknown, maxLength = 1000): string {
  if (typeof text !== 'string') return '';
  const truncatedText = text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;
  return truncatedText.replace(UNPRINTABLE_PATTERN, ' ').trim();
}

/** Returns undefined if `text` is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
