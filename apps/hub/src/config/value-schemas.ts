// Schemas that parse the text of one setting. Each error message completes the sentence "Set VARIABLE to …".
import { z } from 'zod';
import { parseDuration } from '#fleet/duration.js';
import { parseQuantity } from '#fleet/model/quantity.js';

export const BooleanValue = z.stringbool({
  truthy: ['true'],
  falsy: ['false'],
  case: 'sensitive',
  error: 'true or false',
});

export function createEnumSchema<const Value extends string>(...values: Value[]): z.ZodType<Value> {
  return z.enum(values, `one of ${values.join(', ')}`);
}

export function createIntegerSchema(minValue: number, maxValue: number): z.ZodType<number> {
  const expectedFormat = `a number from ${minValue} to ${maxValue}`;
  return z
    .string()
    .regex(/^\d+$/, expectedFormat)
    .transform(Number)
    .pipe(z.number(expectedFormat).min(minValue).max(maxValue));
}

/** The parsed value is in milliseconds. */
export function createDurationSchema(minDuration: string): z.ZodType<number> {
  const expectedFormat = `a duration of ${minDuration} or more, written like 90s, 10m, 1h30m or 7d`;
  return z
    .string()
    .transform((text) => parseDuration(text))
    .pipe(z.number(expectedFormat).min(parseDuration(minDuration)!));
}

/** The parsed value is in bytes. */
export function createSizeSchema(minSize: string): z.ZodType<number> {
  const expectedFormat = `a size of ${minSize} or more, written like 500Mi or 20Gi`;
  return z
    .string()
    .transform(parseQuantity)
    .pipe(z.number(expectedFormat).min(parseQuantity(minSize)!));
}

export function createListSchema(expectedItems: string, itemPattern: RegExp): z.ZodType<string[]> {
  return z
    .string()
    .transform((text) => text.split(','))
    .pipe(z.array(z.string().trim().regex(itemPattern, `${expectedItems}, separated by commas`)));
}

export function createUrlSchema(...schemes: string[]): z.ZodType<string> {
  const prefixes = schemes.map((scheme) => `${scheme}://`);
  const hasScheme = (text: string): boolean => prefixes.some((prefix) => text.toLowerCase().startsWith(prefix));
  const expectedFormat = `a URL that starts with ${prefixes.join(' or ')}, with any password percent-encoded`;
  return z.string().refine((text) => hasScheme(text) && isValidUrl(text), expectedFormat);
}

/** Also requires valid percent-encoding in the credentials, which `URL` does not check. */
function isValidUrl(text: string): boolean {
  try {
    // A PostgreSQL URL for a Unix socket has a user and no host, which the URL standard does not allow.
    const { username, password } = new URL(text.replace('@/', '@localhost/'));
    decodeURIComponent(`${username}:${password}`);
    return true;
  } catch {
    return false;
  }
}
