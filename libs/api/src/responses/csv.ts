import { stringify } from 'csv-stringify/sync';
import type { Page } from '#contract/common.js';

export interface CsvLayout<Item> {
  /** The file name, without its extension. */
  name: string;
  /** Converts an item to one or more rows. */
  toRows: (item: Item) => object | object[];
  /** Property paths into a row, such as `states.Failed`. */
  columns: string[];
}

/** The path of each scalar property of `Row`. */
type ColumnPath<Row> = {
  [Key in keyof Row & string]: NonNullable<Row[Key]> extends string | number | boolean
    ? Key
    : NonNullable<Row[Key]> extends readonly unknown[]
      ? never
      : `${Key}.${ColumnPath<NonNullable<Row[Key]>>}`;
}[keyof Row & string];

/** Type-checks `columns` against the result of `toRows`. `stale` is added to each row from its page. */
export function defineCsvLayout<Item, Row extends object>(layout: {
  name: string;
  toRows: (item: Item) => Row | Row[];
  columns: NoInfer<ColumnPath<Row> | 'stale'>[];
}): CsvLayout<Item> {
  return layout;
}

const CSV_OPTIONS = {
  escape_formulas: true,
  record_delimiter: 'windows',
  quoted_match: /[\r\n;\t]/,
  cast: { boolean: String },
} as const;

/** Yields the header, then one chunk for each page. Cells that would be spreadsheet formulas are escaped. */
export async function* toCsv<T>(layout: CsvLayout<T>, pages: AsyncIterable<Page<T>>): AsyncGenerator<string> {
  yield stringify([layout.columns], CSV_OPTIONS);
  // Rows are arrays, because for objects csv-stringify parses each path again for every cell.
  const paths = layout.columns.map((column) => column.split('.'));
  for await (const { items, stale } of pages) {
    const records = items.flatMap((item) => layout.toRows(item));
    const rows = records.map((fields) => {
      const record = { ...fields, stale };
      return paths.map((path) => path.reduce(getProperty, record));
    });
    yield stringify(rows, CSV_OPTIONS);
  }
}

function getProperty(value: unknown, key: string): unknown {
  return (value as Record<string, unknown> | null | undefined)?.[key];
}
