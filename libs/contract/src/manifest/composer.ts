import { EVENT_ID, getScalarValue, SCALAR_STYLE, type AliasEvent, type Event, type ScalarEvent } from 'js-yaml';
import { createSyntaxError, type ManifestError } from './error.js';
import type { ParsedSource } from './events.js';
import { createDepthError, MAX_DEPTH, type FileLimits } from './limits.js';
import { resolvePlainScalar, resolveTaggedScalar } from './scalar.js';

/** A value and its position in the file. */
export interface YamlNode {
  value: unknown;
  /** For a mapping's value, the line of its key. */
  line: number;
  /** The entries of a collection, by key or index. */
  children?: ReadonlyMap<string, YamlNode>;
  /** The approximate length of `value` as JSON, with aliases expanded. */
  expandedLength: number;
  /** The nesting levels in `value`; 0 for a scalar. */
  depth: number;
}

/** The JSON punctuation of one collection entry, in characters. */
const ENTRY_OVERHEAD = 4;
/** All empty collections share this map, to save memory. */
const NO_CHILDREN: ReadonlyMap<string, YamlNode> = new Map();

/** Builds nodes from parser events. Unlike js-yaml's constructor, it records lines and merges keys as kubectl does. */
export class Composer {
  /** An anchor maps to null while its collection is still open. */
  readonly #anchors = new Map<string, YamlNode | null>();
  #eventIndex = 0;
  #line: number;
  #nextNewlineIndex: number;

  constructor(
    private readonly source: ParsedSource,
    private readonly limits: FileLimits,
  ) {
    this.#line = source.lineOffset + 1;
    this.#nextNewlineIndex = source.text.indexOf('\n');
  }

  *composeDocuments(): Generator<YamlNode> {
    // Each document is a start event, one node and an end event.
    while (this.#eventIndex++ < this.source.events.length) {
      yield this.#composeNode();
      this.#eventIndex++;
    }
  }

  #composeNode(): YamlNode {
    const event = this.source.events[this.#eventIndex++] as Extract<Event, { anchorStart: number }>;
    this.limits.countNode();
    if (event.type === EVENT_ID.ALIAS) return this.#resolveAlias(event);
    const anchor = event.anchorStart < 0 ? undefined : this.source.text.slice(event.anchorStart, event.anchorEnd);
    if (anchor !== undefined) this.#anchors.set(anchor, null);
    const node =
      event.type === EVENT_ID.SCALAR
        ? this.#composeScalar(event)
        : event.type === EVENT_ID.SEQUENCE
          ? this.#composeSequence(this.#advanceToOffset(event.start))
          : this.#composeMapping(this.#advanceToOffset(event.start));
    if (node.depth > MAX_DEPTH) throw createDepthError(this.source.file);
    if (anchor !== undefined) this.#anchors.set(anchor, node);
    return node;
  }

  #composeScalar(event: ScalarEvent): YamlNode {
    const line = this.#advanceToOffset(event.valueStart);
    const text = getScalarValue(this.source.text, event);
    const tag = event.tagStart < 0 ? '' : this.source.text.slice(event.tagStart, event.tagEnd);
    const isPlain = event.style === SCALAR_STYLE.PLAIN;
    const value = tag ? resolveTaggedScalar(text, tag) : isPlain ? resolvePlainScalar(text) : text;
    if (value !== undefined) return { value, line, expandedLength: text.length, depth: 0 };
    throw this.#createError(line, tag ? `"${text}" is not a valid ${tag}` : `${text} is not a finite number`);
  }

  #composeSequence(line: number): YamlNode {
    const children = new Map<string, YamlNode>();
    while (!this.#consumeEndEvent()) children.set(String(children.size), this.#composeNode());
    const items = Array.from(children.values(), ({ value }) => value);
    return createCollection(items, line, children);
  }

  #composeMapping(line: number): YamlNode {
    const children = new Map<string, YamlNode>();
    const explicitKeys = new Set<string>();
    while (!this.#consumeEndEvent()) {
      const keyEvent = this.source.events[this.#eventIndex]!;
      const [keyNode, valueNode] = [this.#composeNode(), this.#composeNode()];
      if (typeof keyNode.value === 'object') throw this.#createError(keyNode.line, 'a key is null or a collection');
      const key = `${keyNode.value as string | number | boolean}`;
      if (key === '<<' && keyEvent.type === EVENT_ID.SCALAR && keyEvent.style === SCALAR_STYLE.PLAIN) {
        this.#mergeMappings(valueNode, children);
        continue;
      }
      if (explicitKeys.has(key)) throw this.#createError(keyNode.line, `duplicated mapping key "${key}"`);
      explicitKeys.add(key);
      children.set(key, valueNode.line === keyNode.line ? valueNode : { ...valueNode, line: keyNode.line });
    }
    return createCollection(
      Object.fromEntries(Array.from(children, ([key, { value }]) => [key, value])),
      line,
      children,
    );
  }

  /** A merge overwrites the keys before it. In a list of mappings, the first has priority. */
  #mergeMappings(mergedNode: YamlNode, targetEntries: Map<string, YamlNode>): void {
    const mappings = Array.isArray(mergedNode.value) ? [...mergedNode.children!.values()].reverse() : [mergedNode];
    for (const { value, children, line } of mappings) {
      if (!children || Array.isArray(value)) throw this.#createError(line, '<< takes a mapping or a list of mappings');
      for (const [key, child] of children) targetEntries.set(key, child);
    }
  }

  #resolveAlias({ anchorStart, anchorEnd }: AliasEvent): YamlNode {
    const line = this.#advanceToOffset(anchorStart);
    const name = this.source.text.slice(anchorStart, anchorEnd);
    const node = this.#anchors.get(name);
    if (node === undefined) throw this.#createError(line, `alias *${name} has no anchor`);
    // An alias inside its own anchor has infinite depth.
    if (node === null) throw createDepthError(this.source.file);
    this.limits.countAlias(node.expandedLength, line);
    return { ...node, line };
  }

  #consumeEndEvent(): boolean {
    const isEnd = this.source.events[this.#eventIndex]!.type === EVENT_ID.POP;
    if (isEnd) this.#eventIndex++;
    return isEnd;
  }

  /** Returns the line of `offset`. Events are in source order, so the text is scanned once. */
  #advanceToOffset(offset: number): number {
    for (; this.#nextNewlineIndex >= 0 && this.#nextNewlineIndex < offset; this.#line++) {
      this.#nextNewlineIndex = this.source.text.indexOf('\n', this.#nextNewlineIndex + 1);
    }
    return this.#line;
  }

  #createError(line: number, reason: string): ManifestError {
    return createSyntaxError(this.source.file, line, reason);
  }
}

function createCollection(value: object, line: number, children: Map<string, YamlNode>): YamlNode {
  let [expandedLength, depth] = [0, 1];
  for (const [key, child] of children) {
    expandedLength += key.length + child.expandedLength + ENTRY_OVERHEAD;
    depth = Math.max(depth, child.depth + 1);
  }
  return { value, line, expandedLength, depth, children: children.size > 0 ? children : NO_CHILDREN };
}
