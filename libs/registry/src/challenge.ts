/** An authentication challenge from a WWW-Authenticate header. `scheme` and the parameter names are lowercase. */
export interface Challenge {
  scheme: string;
  parameters: Map<string, string>;
}

const SCHEME_OR_PARAMETER_PATTERN = /([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

export function parseChallenges(header: string): Challenge[] {
  const challenges: Challenge[] = [];
  for (const [, name = '', quotedValue, unquotedValue] of header.matchAll(SCHEME_OR_PARAMETER_PATTERN)) {
    const value = quotedValue?.replace(/\\(.)/g, '$1') ?? unquotedValue;
    if (value === undefined) challenges.push({ scheme: name.toLowerCase(), parameters: new Map() });
    else challenges.at(-1)?.parameters.set(name.toLowerCase(), value);
  }
  return challenges;
}
