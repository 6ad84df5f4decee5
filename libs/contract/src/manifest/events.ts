import { parseEvents, YAMLException, type Event } from 'js-yaml';
import { createSyntaxError, ManifestError } from './error.js';
import { createDepthError, MAX_DEPTH } from './limits.js';
import { countNewlines, type DocumentSource } from './split.js';

/** `events` refer to `text` by offset. */
export interface ParsedSource extends DocumentSource {
  events: Event[];
}

/** Bounds the characters of one document that are parsed again after indentation errors. */
const MAX_REPARSED_LENGTH = 32 * 2 ** 20;
const QUOTED_OR_SEPARATOR = /"[^"\\]*(?:\\.[^"\\]*)*"?|'[^']*'?|[:,[{]\s+|(?<!\s)\s+(?=[,\]}]|$)/g;

/**
 * Parses one document into events. kubectl accepts any indentation and tabs inside brackets and quotes, where
 * js-yaml enforces YAML 1.2. After such an error, the line's whitespace is fixed and the document is parsed again.
 */
export function parseSource(source: DocumentSource): ParsedSource {
  let { text } = source;
  for (let reparsedLength = 0; ; reparsedLength += text.length) {
    try {
      return { ...source, text, events: parseEvents(text, { maxDepth: MAX_DEPTH + 2 }) };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const { position = 0, column = 0, line = 0 } = error.mark ?? {};
      const prefix = text.slice(position - column, position);
      const fixedPrefix = error.reason === 'deficient indentation' ? fixWhitespace(prefix) : prefix;
      if (fixedPrefix === prefix || reparsedLength > MAX_REPARSED_LENGTH)
        throw toManifestError(error.reason, source, line);
      text = text.slice(0, position - column) + fixedPrefix + text.slice(position);
    }
  }
}

/** Returns the start of a rejected line with more indentation, or with spaces instead of tabs between its tokens. */
function fixWhitespace(prefix: string): string {
  if (prefix.trim() === '') return ' '.repeat(2 * prefix.length + 2);
  return prefix.replaceAll(QUOTED_OR_SEPARATOR, (match) => (/^["']/.test(match) ? match : match.replaceAll('\t', ' ')));
}

function toManifestError(reason: string, { text, file, lineOffset }: DocumentSource, lineIndex: number): ManifestError {
  if (reason.includes('maxDepth')) return createDepthError(file);
  const directive = reason === 'directives end mark is expected' ? /^%.*/m.exec(text) : null;
  if (directive) {
    const line = lineOffset + countNewlines(text.slice(0, directive.index)) + 1;
    return new ManifestError(`${file}:${line}: kubectl rejects the YAML directive "${directive[0]}": remove it.`);
  }
  return createSyntaxError(file, lineOffset + lineIndex + 1, reason + getPasteHint(text));
}

/** Returns a hint for syntax that is common in pasted text, for which the parser's error is misleading. */
function getPasteHint(text: string): string {
  if (/^```/m.test(text)) return ' (the file has a Markdown code fence)';
  if (/^[ \t]*\/\//m.test(text)) return ' (the file has a // comment, which JSON does not allow)';
  return text.includes('\u00a0') ? ' (the file has non-breaking spaces)' : '';
}
