// Scalar resolution of kubectl's YAML parser: YAML 1.1 with Go's number syntax, without timestamps or base 60.

export type Scalar = string | number | boolean | null;

const NULL_PATTERN = /^(?:~|[Nn]ull|NULL|)$/;
const TRUE_PATTERN = /^(?:[Yy]|[Yy]es|YES|[Tt]rue|TRUE|[Oo]n|ON)$/;
const FALSE_PATTERN = /^(?:[Nn]|[Nn]o|NO|[Ff]alse|FALSE|[Oo]ff|OFF)$/;
const NON_FINITE_PATTERN = /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;
const NUMBER_START = /^(?:[-+\d]|\.\d)/;
const NUMBER_PATTERN = /^([-+]?)(?:(0x[\da-f]+|0b[01]+|0o?[0-7]+)|(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?)$/i;
const FLOAT_SYNTAX = /^[^x]*[.e]/i;

/** Ignores underscores, and reads a leading zero as octal. */
function parseNumber(text: string): number | undefined {
  if (!NUMBER_START.test(text)) return undefined;
  const [numberText, sign, radixLiteral] = NUMBER_PATTERN.exec(text.replaceAll('_', '')) ?? [];
  const value = radixLiteral
    ? Number(radixLiteral.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1 : 1)
    : Number(numberText);
  return Number.isFinite(value) ? value : undefined;
}

/** Returns the value of an unquoted scalar, or undefined for `.inf` and `.nan`, which JSON cannot represent. */
export function resolvePlainScalar(text: string): Scalar | undefined {
  if (NULL_PATTERN.test(text)) return null;
  if (TRUE_PATTERN.test(text)) return true;
  if (FALSE_PATTERN.test(text)) return false;
  return NON_FINITE_PATTERN.test(text) ? undefined : (parseNumber(text) ?? text);
}

/** Returns the value of a scalar with an explicit `tag`, or undefined if `text` is not of that type. */
export function resolveTaggedScalar(text: string, tag: string): Scalar | undefined {
  const value = resolvePlainScalar(text);
  switch (tag.replace(/^!<tag:yaml\.org,2002:(\w+)>$/, '!!$1')) {
    case '!!null':
      return value === null ? value : undefined;
    case '!!bool':
      return typeof value === 'boolean' ? value : undefined;
    case '!!int':
      return FLOAT_SYNTAX.test(text) ? undefined : parseNumber(text);
    case '!!float':
      return parseNumber(text);
    case '!!binary':
      return decodeBase64(text);
    default:
      return text;
  }
}

function decodeBase64(text: string): string | undefined {
  try {
    return new TextDecoder().decode(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)));
  } catch {
    return undefined;
  }
}
