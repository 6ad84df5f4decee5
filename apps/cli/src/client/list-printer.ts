import type { Page } from '#contract/common.js';
import type { ClientOptions } from './options.js';
import { serializeOutput, isStructuredOutput, printLines, warnIfStale } from './output.js';
import { alignColumns, formatHeader, printNote, sanitizeForTerminal, formatTable, type Cell } from './terminal.js';

export interface Row {
  hub: string;
}

export interface Column<T> {
  name: string;
  formatCell(item: T, isStale: boolean): Cell;
  /** If true, the column is shown only with `-o wide`. */
  isWideOnly?: boolean;
}

export interface TableLayout<T> {
  getKey(item: T): string;
  columns: Column<T>[];
}

function selectColumns<T extends Row>({ columns }: TableLayout<T>, items: T[], isWide: boolean): Column<T>[] {
  const visibleColumns = columns.filter((column) => isWide || !column.isWideOnly);
  const hasMultipleHubs = items.some(({ hub }) => hub !== items[0]!.hub);
  return hasMultipleHubs ? [{ name: 'HUB', formatCell: ({ hub }) => hub }, ...visibleColumns] : visibleColumns;
}

/** Formats `items` as a table without `omittedColumns`, for embedding in another view. */
export function formatPage<T extends Row>(
  layout: TableLayout<T>,
  { items, stale }: Pick<Page<T>, 'items' | 'stale'>,
  ...omittedColumns: string[]
): string[] {
  const columns = selectColumns(layout, items, false).filter(({ name }) => !omittedColumns.includes(name));
  const rows = items.map((item) => columns.map((column) => column.formatCell(item, stale)));
  return formatTable(
    columns.map(({ name }) => name),
    rows,
  );
}

/** Prints a list. Later calls, as with --watch, print only the items that changed. */
export class ListPrinter<T extends Row> {
  private printedItems = new Map<string, string>();
  private isStale = false;
  private columns?: Column<T>[];
  private readonly widths: number[] = [];

  constructor(
    private readonly layout: TableLayout<T>,
    private readonly options: ClientOptions & { headers?: boolean },
  ) {}

  /** Returns the keys of the items that were removed since the previous call. */
  async printPage({ items, stale: isStale }: Page<T>): Promise<string[]> {
    const previousItems = this.printedItems;
    const getKey = (item: T): string => `${item.hub}/${this.layout.getKey(item)}`;
    this.printedItems = new Map(items.map((item) => [getKey(item), JSON.stringify(item)]));
    const changedItems = items.filter(
      (item) => previousItems.get(getKey(item)) !== this.printedItems.get(getKey(item)),
    );
    printLines(
      isStructuredOutput(this.options)
        ? await this.formatDocuments(changedItems, isStale)
        : this.formatRows(sanitizeForTerminal(changedItems), isStale),
    );
    this.reportStaleness(isStale);
    return [...previousItems.keys()].filter((key) => !this.printedItems.has(key));
  }

  private formatDocuments(items: T[], isStale: boolean): Promise<string[]> {
    return Promise.all(items.map((item) => serializeOutput({ ...item, stale: isStale }, this.options)));
  }

  private formatRows(items: T[], isStale: boolean): string[] {
    if (items.length === 0) return [];
    const shouldPrintHeader = !this.columns && this.options.headers !== false;
    const columns = (this.columns ??= selectColumns(this.layout, items, this.options.output === 'wide'));
    const rows = items.map((item) => columns.map((column) => column.formatCell(item, isStale)));
    return alignColumns(
      shouldPrintHeader ? [formatHeader(columns.map(({ name }) => name)), ...rows] : rows,
      this.widths,
    );
  }

  private reportStaleness(isStale: boolean): void {
    if (isStale === this.isStale) return;
    this.isStale = isStale;
    warnIfStale({ stale: isStale }, this.options);
    if (!isStale) printNote('The data is no longer stale.');
  }
}
