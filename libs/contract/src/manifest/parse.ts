// The manifest parser of the CLI and the dashboard. It returns the values that kubectl reads from the same text.
import { Composer, type YamlNode } from './composer.js';
import { parseSource } from './events.js';
import { FileLimits } from './limits.js';
import { splitDocuments } from './split.js';

/** One document of a file, or one item of a List. `object` has not been validated. */
export interface Manifest {
  object: unknown;
  file: string;
  /** Returns the line of the field at `path`, or of its nearest parent if the field is missing. */
  getLine(path: readonly (string | number)[]): number;
}

/** Parses YAML or JSON `text`, omitting empty documents and expanding Lists. Throws a `ManifestError`. */
export function parseManifests(text: string, file: string): Manifest[] {
  const toManifests = (root: YamlNode): Manifest[] => {
    if (root.value === null) return [];
    const items = root.children?.get('items');
    if (Array.isArray(items?.value)) return [...items.children!.values()].flatMap(toManifests);
    return [{ object: root.value, file, getLine: (path) => findLine(root, path) }];
  };
  return composeFile(text, file, 0).flatMap(toManifests).toArray();
}

/** Returns each document of `text`, which starts after `lineOffset` lines of `file`. Throws a `ManifestError`. */
export function parseDocuments(text: string, file: string, lineOffset = 0): unknown[] {
  return Array.from(composeFile(text, file, lineOffset), ({ value }) => value);
}

function* composeFile(text: string, file: string, lineOffset: number): Generator<YamlNode> {
  const limits = new FileLimits(file);
  limits.checkEstimatedNodeCount(text);
  for (const source of splitDocuments(text, file, lineOffset)) {
    yield* new Composer(parseSource(source), limits).composeDocuments();
  }
}

function findLine(node: YamlNode, [key, ...remainingKeys]: readonly (string | number)[]): number {
  const child = key === undefined ? undefined : node.children?.get(String(key));
  return child ? findLine(child, remainingKeys) : node.line;
}
