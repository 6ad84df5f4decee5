import { Package } from 'lucide-react';
import type { ReactNode } from 'react';
import { InventoryFilters } from '../../components/InventoryFilters';
import { PointInTimePage } from '../../components/PointInTimePage';
import { FilterInput } from '../../ui/filters';
import { Card, type PageHeader } from '../../ui/layout';

/** The header, time controls and filters of `ImagesPage` and `ImageNodesPage`. */
export function InventoryPage({ children, ...header }: PageHeader & { children: ReactNode }): ReactNode {
  return (
    <PointInTimePage {...header}>
      <Card>
        <div className="filters">
          <div className="row fields">
            <FilterInput name="image" label="Part of an image name" icon={Package} shouldApplyOnInput />
          </div>
          <InventoryFilters names={['module', 'revision']} />
        </div>
        {children}
      </Card>
    </PointInTimePage>
  );
}
