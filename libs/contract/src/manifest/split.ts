/** The source text of one YAML document or JSON value, with `\n` line endings. */
export interface DocumentSource {
  text: string;
  file: string;
  /** The number of lines in the file before `text`. */
  lineOffset: number;
}

const DOCUMENT_MARKER = /(?<=\n)(?=---(?:[ \t\n]|$))/;
const JSON_OBJECT_START = /^\s*\{\s*"/;
/** Outside a string, `}` is followed by `{` only between two top-level values. */
const JSON_STRING_OR_BOUNDARY = /"[^"\\]*(?:\\.[^"\\]*)*"?|\}(?=\s*\{)/g;

/** Splits a file as kubectl does: at each `---`, and between concatenated JSON objects. */
export function* splitDocuments(fileText: string, file: string, lineOffset: number): Generator<DocumentSource> {
  for (const documentText of fileText.replaceAll(/\r\n?/g, '\n').split(DOCUMENT_MARKER)) {
    for (const text of JSON_OBJECT_START.test(documentText) ? splitJsonObjects(documentText) : [documentText]) {
      yield { text, file, lineOffset };
      lineOffset += countNewlines(text);
    }
  }
}

function* splitJsonObjects(text: string): Generator<string> {
  let startIndex = 0;
  for (const match of text.matchAll(JSON_STRING_OR_BOUNDARY)) {
    if (match[0] === '}') yield text.slice(startIndex, (startIndex = match.index + 1));
  }
  yield text.slice(startIndex);
}

export function countNewlines(text: string): number {
  let newlineCount = 0;
  for (let index = text.indexOf('\n'); index >= 0; index = text.indexOf('\n', index + 1)) newlineCount++;
  return newlineCount;
}
