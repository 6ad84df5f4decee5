import { ManifestError } from './error.js';

/** The maximum nesting depth, including expanded aliases. */
export const MAX_DEPTH = 100;
/** The maximum number of keys and values. The file size does not bound memory use, because `[]` has only 2 bytes. */
const MAX_NODE_COUNT = 500_000;
/** The maximum total size of the nodes that aliases and merge keys refer to, in characters. */
const MAX_ALIAS_LENGTH = 4 * 2 ** 20;

/** The YAML indicators that start a collection or an entry. Outside strings, a node has at most two. */
const NODE_INDICATOR = /[[{,]|[-?:](?=\s)/g;

/** Tracks one file's usage of the limits, across its documents. */
export class FileLimits {
  #nodeCount = 0;
  #totalAliasLength = 0;

  constructor(private readonly file: string) {}

  /**
   * Rejects `text` if it has more than twice `MAX_NODE_COUNT` indicators. js-yaml allocates all events before it returns.
   */
  checkEstimatedNodeCount(text: string): void {
    const maxIndicatorCount = 2 * MAX_NODE_COUNT;
    if (text.length <= maxIndicatorCount) return;
    if (!text.matchAll(NODE_INDICATOR).drop(maxIndicatorCount).next().done) throw this.#createNodeLimitError();
  }

  countNode(): void {
    if (++this.#nodeCount > MAX_NODE_COUNT) throw this.#createNodeLimitError();
  }

  countAlias(expandedLength: number, line: number): void {
    this.#totalAliasLength += expandedLength;
    if (this.#totalAliasLength <= MAX_ALIAS_LENGTH) return;
    throw new ManifestError(`${this.file}:${line}: aliases expand to more than ${MAX_ALIAS_LENGTH / 2 ** 20} MiB.`);
  }

  #createNodeLimitError(): ManifestError {
    return new ManifestError(`${this.file} has more than ${MAX_NODE_COUNT} keys and values: split it.`);
  }
}

export function createDepthError(file: string): ManifestError {
  return new ManifestError(`${file} is nested more than ${MAX_DEPTH} levels deep.`);
}
