import type { State, StateCounts } from '#contract/common.js';
import {
  Ban,
  CircleCheck,
  CircleMinus,
  CircleX,
  LoaderCircle,
  Trash2,
  TriangleAlert,
  Unplug,
  type LucideIcon,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { formatNumber } from './format';

/** The keys are in descending order of severity, which `STATES` depends on. */
const ICONS: Record<State, LucideIcon> = {
  Failed: CircleX,
  Degraded: TriangleAlert,
  Blocked: Ban,
  Unreachable: Unplug,
  Removing: Trash2,
  Progressing: LoaderCircle,
  Idle: CircleMinus,
  Healthy: CircleCheck,
};

export const STATES = Object.keys(ICONS) as State[];
export const UNHEALTHY_STATES: State[] = ['Failed', 'Degraded', 'Blocked', 'Unreachable'];

export function StateIcon({ state }: { state: State }): ReactNode {
  const Icon = ICONS[state];
  return <Icon className="state-icon" data-tone={state} />;
}

export function Badge({
  icon: Icon,
  tone,
  children,
}: {
  icon: LucideIcon;
  tone: State;
  children: ReactNode;
}): ReactNode {
  return (
    <span className="badge" data-tone={tone}>
      <Icon /> {children}
    </span>
  );
}

/** `children` replaces the state name, for a badge that only reuses the style of `state`. */
export function StateBadge({ state, children }: { state: State; children?: ReactNode }): ReactNode {
  return (
    <span className="badge" data-tone={state}>
      <StateIcon state={state} />
      {children ?? state}
    </span>
  );
}

export interface BarSegment {
  label: string;
  tone: State;
  value: number;
}

const formatSegment = ({ label, value }: BarSegment): string => `${formatNumber(value)} ${label}`;

/** Each nonzero segment has a minimum width, so that it stays visible. */
export function StackedBar({ segments }: { segments: BarSegment[] }): ReactNode {
  const visibleSegments = segments.filter((segment) => segment.value > 0);
  const label = visibleSegments.map(formatSegment).join(', ') || 'None';
  return (
    <span className="bar" role="img" aria-label={label} title={label}>
      {visibleSegments.map((segment) => (
        <span key={segment.label} data-tone={segment.tone} style={{ flexGrow: segment.value }} />
      ))}
    </span>
  );
}

export function StateBar({ states }: { states: StateCounts }): ReactNode {
  return <StackedBar segments={STATES.map((state) => ({ label: state, tone: state, value: states[state] }))} />;
}

/** A stacked bar with the count per state, for a table cell. */
export function StateDistribution({ states }: { states: StateCounts }): ReactNode {
  return (
    <span className="distribution">
      <StateBar states={states} />
      <span className="state-counts">
        {STATES.filter((state) => states[state]).map((state) => (
          <span key={state} title={state}>
            <StateIcon state={state} />
            {formatNumber(states[state])}
          </span>
        ))}
      </span>
    </span>
  );
}
