import { isAgentProblem } from '#contract/agent-problem.js';
import type { Problem } from '#contract/reports.js';
import { ClockAlert, ShieldCheck, Wrench } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatSilencedClusters } from '#contract/silence-text.js';
import { useIsFresh, useVisibleHubs } from '../api/hubs';
import { RelativeTime } from '../ui/RelativeTime';
import { formatCount, formatNumber } from '../ui/format';
import { preserveOrder } from '../ui/preserve-order';
import { useFrozenValue } from '../ui/use-frozen-value';
import { EmptyState } from '../ui/layout';
import { ClusterLink, ModuleLink, TargetLink, AppLink } from '../ui/links';
import { StateBadge } from '../ui/states';
import { COMPONENT_NAMES } from './nodes';

const MAX_EXAMPLE_COUNT = 3;

const getProblemKey = ({ hub, id }: Problem): string => `${hub}/${id}`;

export function Problems({ problems }: { problems: Problem[] }): ReactNode {
  const [frozenProblems, freezeProps] = useFrozenValue(problems);
  return (
    <ul className="items" {...freezeProps}>
      {preserveOrder(problems, frozenProblems, getProblemKey).map((problem) => (
        <ProblemItem key={getProblemKey(problem)} {...problem} />
      ))}
    </ul>
  );
}

/** Shows "No problems" only if the data is fresh. */
export function NoProblems(): ReactNode {
  if (useIsFresh()) return <EmptyState icon={ShieldCheck} title="No problems." />;
  return <EmptyState icon={ClockAlert} title="No problems at the last sync. The data is stale." />;
}

function ProblemItem(problem: Problem): ReactNode {
  const { hub, module, state, reason, component, summary, remedy, clusters, nodes, firstSeen } = problem;
  const hasMultipleHubs = useVisibleHubs().length > 1;
  return (
    <li className="item">
      <StateBadge state={state} />
      <div>
        <p className="item-title">
          {isAgentProblem(problem) ? <strong>{module}</strong> : <ModuleLink hub={hub} name={module} />} {summary}
        </p>
        <Remedy>{remedy}</Remedy>
        <p className="row meta">
          {hasMultipleHubs && <span className="hub">{hub}</span>}
          <code>{reason}</code>
          {component && <span>{COMPONENT_NAMES[component]}</span>}
          <CommonAttribute {...problem} />
          <ExampleClusters {...problem} />
        </p>
      </div>
      <p className="item-counts">
        {isAgentProblem(problem) ? (
          <span className="name">{formatCount(clusters, 'cluster')}</span>
        ) : (
          <AppLink path="/targets" params={{ hub, problem: problem.id }} className="name">
            {formatCount(clusters, 'cluster')}
          </AppLink>
        )}
        {nodes > 0 && <span>{formatCount(nodes, 'node')}</span>}
        {problem.silencedClusters > 0 && (
          <AppLink path="/silences" params={{ hub, module }}>
            {formatSilencedClusters(problem)}
          </AppLink>
        )}
        <RelativeTime time={firstSeen} />
      </p>
    </li>
  );
}

export function Remedy({ children }: { children: string }): ReactNode {
  return (
    <p className="remedy">
      <Wrench /> <span>{children}</span>
    </p>
  );
}

function CommonAttribute({ hub, commonTrait }: Problem): ReactNode {
  if (!commonTrait) return null;
  const { kind, value } = commonTrait;
  return (
    <AppLink
      path="/map"
      params={{ hub, [kind === 'kernel' ? 'kernel' : 'labelSelector']: value }}
      className="chip"
      title="An attribute that distinguishes these clusters from the module's other clusters"
    >
      in common: {value}
    </AppLink>
  );
}

function ExampleClusters({ hub, module, examples, clusters }: Problem): ReactNode {
  const visibleExamples = examples.slice(0, MAX_EXAMPLE_COUNT);
  return (
    <>
      {visibleExamples.map(({ cluster, message }) =>
        isAgentProblem({ module }) ? (
          <span key={cluster} title={message}>
            <ClusterLink hub={hub} name={cluster} />
          </span>
        ) : (
          <TargetLink key={cluster} target={{ hub, module, cluster }} title={message} className="example">
            {cluster}
          </TargetLink>
        ),
      )}
      {clusters > visibleExamples.length && <span>+{formatNumber(clusters - visibleExamples.length)}</span>}
    </>
  );
}
