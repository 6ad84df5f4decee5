import { MAX_DEPTH } from '#contract/manifest/limits.js';
import { parseDocuments } from '#contract/manifest/parse.js';
import type { Diagnosis } from '#fleet/diagnosis/diagnosis.js';
import { sanitizeName, getPodModule, getWorkloadName, type Pod } from '#fleet/diagnosis/pod.js';
import { PodAggregator } from '#fleet/diagnosis/pod-aggregator.js';
import { isRecord } from '#fleet/model/object.js';
import { formatList } from '#fleet/text.js';
import { isDeeperThan } from '#fleet/validation/checks.js';
import { printWarning } from '../client/terminal.js';
import { UsageError } from '../exit.js';
import { getDisplayName, streamText } from '../offline/files.js';
import { splitIntoChunks } from './chunks.js';

export interface PodFilter {
  module?: string;
  /** Names of companion workloads, whose pods have no module label. */
  companion?: string[];
}

const INPUT_HINT = 'expected the output of kubectl get pods -o json, or -o yaml';

/** Streams the file at `path`, with only a few hundred pods in memory at a time. */
export async function diagnoseFile(path: string, { module, companion = [] }: PodFilter): Promise<Diagnosis> {
  const file = getDisplayName(path);
  const aggregator = new PodAggregator(Date.now());
  const reader = new PodListReader();
  for await (const { text, lineOffset } of splitIntoChunks(streamText(path), file)) {
    for (const pod of reader.readPods(tryParseJsonDocument(text) ?? parseDocuments(text, file, lineOffset))) {
      if (module === undefined || getPodModule(pod) === module || companion.includes(getWorkloadName(pod)))
        aggregator.addPod(pod);
    }
  }
  if (reader.isTruncated) throw new UsageError(`${file} has a truncated pod list: ${INPUT_HINT}.`);
  if (!reader.hasPodList) throw new UsageError(`${file} contains no pod list: ${INPUT_HINT}.`);
  if (reader.otherKinds.size > 0)
    printWarning(`skipped objects that are not Pods: ${formatList([...reader.otherKinds])}`);
  return aggregator.toDiagnosis(reader.hasMorePages);
}

/** A fast path for large lists. Returns undefined on any error, so that `parseDocuments` reports the error's line. */
function tryParseJsonDocument(text: string): unknown[] | undefined {
  try {
    const documents: unknown[] = [JSON.parse(text)];
    return isDeeperThan(MAX_DEPTH, documents) ? undefined : documents;
  } catch {
    return undefined;
  }
}

/** Extracts the pods from a file's documents, and records whether the file is a complete pod list. */
class PodListReader {
  /** True for an empty list too, which kubectl prints for a namespace with no pods. */
  hasPodList = false;
  /** Truncated YAML still parses. It is detected by a missing `kind`, which kubectl prints after `items`. */
  isTruncated = false;
  /** True if the list has a `metadata.continue` token. */
  hasMorePages = false;
  readonly otherKinds = new Set<string>();

  *readPods(values: unknown[]): Generator<Pod> {
    for (const value of values) {
      if (Array.isArray(value)) yield* this.readItems(value);
      else if (!isRecord(value)) continue;
      else if (Array.isArray(value.items)) {
        this.isTruncated = !value.kind && (this.isTruncated || value.apiVersion !== undefined);
        this.hasMorePages ||= isRecord(value.metadata) && Boolean(value.metadata.continue);
        yield* this.readItems(value.items);
      } else if (isPod(value)) {
        this.hasPodList = true;
        yield value;
      } else this.otherKinds.add(sanitizeName(value.kind) || 'no kind');
    }
  }

  private readItems(items: unknown[]): Generator<Pod> {
    this.hasPodList ||= items.length === 0;
    return this.readPods(items);
  }
}

/** List responses from the API server omit the `kind` of each item. */
function isPod({ kind, spec }: Record<string, unknown>): boolean {
  return kind === undefined ? isRecord(spec) && Array.isArray(spec.containers) : kind === 'Pod';
}
