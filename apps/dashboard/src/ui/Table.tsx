import { useRef, type ReactNode } from 'react';
import { useVisibleHubs, useFreshnessClass } from '../api/hubs';
import { useStackedLayout } from './use-stacked-layout';

export interface Column<T> {
  title: string;
  renderCell: (row: T) => ReactNode;
  /**
   * A `wide` column takes the remaining width and wraps. An `optional` column is hidden on narrow screens. Where the
   * header is hidden, a `numeric` or `labeled` cell starts with its title.
   */
  kind?: 'wide' | 'optional' | 'numeric' | 'labeled';
}

interface TableProps<T> {
  rows: T[];
  columns: (Column<T> | false)[];
  /** Must be unique among `rows`, and identify the row across updates if it has a link. */
  getKey: (row: T, index: number) => string | number;
  getClassName?: (row: T) => string;
}

export function Table<T>({ rows, columns, getKey, getClassName }: TableProps<T>): ReactNode {
  const visibleColumns = columns.filter((column) => column !== false);
  const containerRef = useRef<HTMLDivElement>(null);
  useStackedLayout(containerRef);
  return (
    <div ref={containerRef} className="table">
      <table>
        <thead>
          <tr>
            {visibleColumns.map(({ title, kind }) => (
              <th key={title} className={kind} scope="col">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={getKey(row, index)} className={getClassName?.(row)}>
              {visibleColumns.map(({ title, kind, renderCell }) => (
                <td key={title} className={kind} data-title={title}>
                  {renderCell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** A table of hub-scoped rows. It adds a Hub column if there are multiple hubs, and marks the rows of stale hubs. */
export function HubTable<T extends { hub: string }>({ rows, columns, getKey }: TableProps<T>): ReactNode {
  const getFreshnessClass = useFreshnessClass();
  const hasMultipleHubs = useVisibleHubs().length > 1;
  return (
    <Table
      rows={rows}
      columns={[
        ...columns,
        hasMultipleHubs && { title: 'Hub', renderCell: (row) => <span className="hub">{row.hub}</span> },
      ]}
      getKey={(row, index) => `${row.hub}/${getKey(row, index)}`}
      getClassName={(row) => getFreshnessClass(row.hub)}
    />
  );
}
