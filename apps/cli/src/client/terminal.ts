import { stripVTControlCharacters, styleText } from 'node:util';
import { isRecord } from '#fleet/model/object.js';

export type Style = 'red' | 'yellow' | 'green' | 'blue' | 'magenta' | 'cyan' | 'gray' | 'bold';

export function colorizeText(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text) : text;
}

export function printWarning(message: string): void {
  console.error(colorizeText('yellow', `warning: ${sanitizeForTerminal(message)}`, process.stderr));
}

/** Prints an informational message to standard error. */
export function printNote(message: string): void {
  console.error(colorizeText('gray', sanitizeForTerminal(message), process.stderr));
}

const CONTROL_CHARACTER = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/u;
const CONTROL_CHARACTERS_EXCEPT_NEWLINE = new RegExp(`(?!\n)${CONTROL_CHARACTER.source}`, 'gu');

/** Escapes control characters other than newline as `\uXXXX`. JSON input keeps its value. */
export function escapeControlCharacters(text: string): string {
  const escapeCharacter = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(CONTROL_CHARACTERS_EXCEPT_NEWLINE, escapeCharacter);
}

function isPrintable(value: unknown): boolean {
  if (typeof value === 'string') return !CONTROL_CHARACTER.test(value);
  if (Array.isArray(value)) return value.every(isPrintable);
  return !isRecord(value) || Object.keys(value).every((key) => isPrintable(key) && isPrintable(value[key]));
}

/** Escapes control characters in every string of `value`. Newlines become spaces, except in `diff` fields. */
export function sanitizeForTerminal<T>(value: T, isMultiline = false): T {
  // Control characters are rare, and scanning is much cheaper than copying.
  if (isPrintable(value)) return value;
  if (typeof value === 'string') return escapeControlCharacters(isMultiline ? value : value.replaceAll('\n', ' ')) as T;
  if (Array.isArray(value)) return value.map((item: unknown) => sanitizeForTerminal(item)) as T;
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [sanitizeForTerminal(key), sanitizeForTerminal(item, key === 'diff')]),
  ) as T;
}

export type Cell = string | number;

const COLUMN_GAP = '   ';

const measureWidth = (cell: Cell): number => stripVTControlCharacters(String(cell)).length;

/** Pads `rows` into columns. Updates `widths` in place and never reduces it, so that later calls can reuse it. */
export function alignColumns(rows: Cell[][], widths: number[] = []): string[] {
  for (const row of rows)
    row.forEach((cell, index) => (widths[index] = Math.max(widths[index] ?? 0, measureWidth(cell))));
  const padCell = (cell: Cell, index: number): string => cell + ' '.repeat(widths[index]! - measureWidth(cell));
  return rows.map((row) => row.map(padCell).join(COLUMN_GAP).trimEnd());
}

export const formatHeader = (names: string[]): string[] => names.map((name) => colorizeText('bold', name));

export const formatTable = (names: string[], rows: Cell[][]): string[] =>
  rows.length > 0 ? alignColumns([formatHeader(names), ...rows]) : [];

/** The number of terminal columns that are reserved for the indentation of sections. */
const MARGIN_WIDTH = 4;
const MIN_VALUE_WIDTH = 30;

/** Formats `Name:   value` lines, omitting empty values. On a terminal, long values wrap. */
export function formatFields(values: Record<string, Cell | null | undefined>): string[] {
  const nameWidth = Math.max(...Object.keys(values).map((name) => name.length + 1));
  const valueWidth = process.stdout.columns
    ? Math.max(MIN_VALUE_WIDTH, process.stdout.columns - MARGIN_WIDTH - nameWidth - COLUMN_GAP.length)
    : Infinity;
  const rows = Object.entries(values).flatMap(([name, value]) =>
    value === 0 || value
      ? wrapText(String(value), valueWidth).map((line, index) => [index === 0 ? `${name}:` : '', line])
      : [],
  );
  return alignColumns(rows, [nameWidth]);
}

/** Wraps `text` at spaces outside double quotes, so that a quoted command can be copied. */
export function wrapText(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.match(/(?:"[^"]*"|[^ ])+/g) ?? []) {
    const extendedLine = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && measureWidth(extendedLine) <= width) lines[lines.length - 1] = extendedLine;
    else lines.push(word);
  }
  return lines;
}

export const indentLines = (lines: string[]): string[] => lines.map((line) => line && `  ${line}`);

/** Returns a blank line, `title` and the indented `lines`, or an empty array if `lines` is empty. */
export function formatSection(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', colorizeText('bold', title), ...indentLines(lines)] : [];
}
