import type { Page } from '#contract/common.js';
import { EVIDENCE_DESCRIPTIONS } from '#contract/evidence.js';
import type { Finding, Target } from '#contract/fleet.js';
import type { Problem } from '#contract/reports.js';
import { findRemediation } from '#contract/remediation.js';
import type { ReactNode } from 'react';
import { useParams } from 'react-router';
import { useApiQuery } from '../../api/queries';
import { SilencedBadge } from '../../components/SilencedBadge';
import { COMPONENT_NAMES, isReporting, NodesCard } from '../../components/nodes';
import { Remedy } from '../../components/Problems';
import { TargetSyncStatus } from '../../components/sync-status';
import { RevisionLink } from '../../components/RevisionLabel';
import { Timeline } from '../../components/Transitions';
import { RelativeTime } from '../../ui/RelativeTime';
import { formatCount } from '../../ui/format';
import { DetailPage } from '../../ui/DetailPage';
import { Card, DescriptionList } from '../../ui/layout';
import { ClusterLink, ModuleLink } from '../../ui/links';
import { StateBadge } from '../../ui/states';
import { useUrlState } from '../../ui/url-state';
import { AddSilenceButton } from '../silences/AddSilenceButton';
import { SilencesCard } from '../silences/SilencesCard';
import { DiagnosisCard } from './DiagnosisCard';
import { NodeTableCard } from './NodeTableCard';
import { HoldNotice } from './HoldNotice';
import { HistoricalStateNotice } from './HistoricalStateNotice';

export function TargetPage(): ReactNode {
  const { module, cluster } = useParams();
  const [{ at }] = useUrlState('at');
  return (
    <DetailPage<Target>
      section="Targets"
      names={[module!, cluster!]}
      notice={at && <HistoricalStateNotice module={module!} cluster={cluster!} at={at} />}
      getHeader={({ state, message, upToDate, findings, silencedUntil }) => ({
        subtitle: findings.length === 0 && message,
        actions: <AddSilenceButton module={module} cluster={cluster} />,
        badges: (
          <>
            <StateBadge state={state} /> <TargetSyncStatus upToDate={upToDate} />{' '}
            <SilencedBadge until={silencedUntil} />
          </>
        ),
      })}
    >
      {(target) => <TargetView {...target} />}
    </DetailPage>
  );
}

function TargetView(target: Target): ReactNode {
  const { hub, module, cluster, state, components, findings } = target;
  return (
    <>
      {target.waitingFor && <HoldNotice {...target.waitingFor} />}
      {findings.length > 0 && <Findings {...target} />}
      {target.silencedUntil && <SilencesCard module={module} cluster={cluster} />}
      <NodeTableCard module={module} cluster={cluster} />
      <DiagnosisCard hub={hub} module={module} cluster={cluster} />
      <div className="two-columns">
        <NodesCard components={components} isOutdated={!isReporting(state)} />
        <TargetDetails {...target} />
      </div>
      <Timeline params={{ module, cluster }} />
    </>
  );
}

function Findings({ module, cluster, findings, lastKnown }: Target): ReactNode {
  const problems = useApiQuery<Page<Problem>>('/problems', { module }).data?.items ?? [];
  return (
    <Card title="Findings">
      <ul className="items">
        {findings.map((finding, index) => (
          <FindingItem key={index} finding={finding} remedy={findRemediation(cluster, finding, problems)} />
        ))}
      </ul>
      {lastKnown && (
        <ul className="items disconnected" aria-label="Last known">
          <FindingItem finding={{ ...lastKnown, message: `Last known: ${lastKnown.message}` }} />
        </ul>
      )}
    </Card>
  );
}

function FindingItem({
  finding,
  remedy,
}: {
  finding: Omit<Finding, 'since'> & { since?: string };
  remedy?: string;
}): ReactNode {
  const { state, reason, message, component, nodes, since } = finding;
  return (
    <li className="item">
      <StateBadge state={state} />
      <div>
        <p className="item-title">{message}</p>
        {remedy && <Remedy>{remedy}</Remedy>}
        <p className="row meta">
          <code>{reason}</code>
          {component && <span>{COMPONENT_NAMES[component]}</span>}
          {since && (
            <span>
              began <RelativeTime time={since} />
            </span>
          )}
        </p>
      </div>
      {!!nodes && <p className="item-counts">{formatCount(nodes, 'node')}</p>}
    </li>
  );
}

function TargetDetails(target: Target): ReactNode {
  const { hub, module, cluster, revision, appliedRevision, appliedVersion, evidence, images, since } = target;
  return (
    <Card title="Details">
      <DescriptionList
        entries={{
          Module: <ModuleLink hub={hub} name={module} />,
          Cluster: <ClusterLink hub={hub} name={cluster} />,
          Hub: hub,
          Revision: revision && <RevisionLink {...target} />,
          'Applied revision': appliedRevision && (
            <RevisionLink hub={hub} module={module} revision={appliedRevision} version={appliedVersion} />
          ),
          Evidence: EVIDENCE_DESCRIPTIONS[evidence],
          Images:
            images.length === 0
              ? null
              : images.map(({ component, image, nodes, unconfirmed }) => (
                  <p key={`${component} ${image}`}>
                    <code>{image}</code> {nodes !== undefined && `on ${formatCount(nodes, 'node')}`}
                    {unconfirmed && '(unconfirmed)'}
                  </p>
                )),
          Since: <RelativeTime time={since} />,
        }}
      />
    </Card>
  );
}
