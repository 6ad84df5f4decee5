import type { Diagnosis, DiagnosisResponse, PodFinding } from '#contract/diagnosis.js';
import type { Target } from '#contract/fleet.js';
import { useMutation } from '@tanstack/react-query';
import { Stethoscope } from 'lucide-react';
import type { ReactNode } from 'react';
import { fetchJson, buildPath } from '../../api/client';
import { Remedy } from '../../components/Problems';
import { RelativeTime } from '../../ui/RelativeTime';
import { ErrorAlert, LoadingIndicator } from '../../ui/QueryResult';
import { CopyableCommand } from '../../ui/CopyableCommand';
import { formatCount, toIsoString, formatNumber } from '../../ui/format';
import { Card } from '../../ui/layout';
import { StateBadge } from '../../ui/states';

/** A diagnosis lists pods on the spoke, so it runs only on a click and not on live updates. */
export function DiagnosisCard({ hub, module, cluster }: Pick<Target, 'hub' | 'module' | 'cluster'>): ReactNode {
  const { mutate, data, error, isIdle, isPending, submittedAt } = useMutation({
    mutationFn: () =>
      fetchJson<DiagnosisResponse>(buildPath('targets', module, cluster, 'diagnosis'), { params: { hub } }),
  });
  return (
    <Card
      title="Pods"
      actions={
        <button disabled={isPending} onClick={() => mutate()}>
          <Stethoscope /> {isIdle ? 'Diagnose' : 'Diagnose again'}
        </button>
      }
    >
      {isIdle && (
        <p className="body muted">A diagnosis reads the module's pods on the cluster, to find why they fail.</p>
      )}
      {isPending && <LoadingIndicator />}
      {error && <ErrorAlert>{error.message}</ErrorAlert>}
      {data?.diagnosis && <DiagnosisReport {...data.diagnosis} time={toIsoString(submittedAt)} />}
      {data && !data.diagnosis && (
        <div className="body">
          <p>The service has no cluster-proxy to reach the pods. Run this with access to the cluster:</p>
          <CopyableCommand>{data.command}</CopyableCommand>
        </div>
      )}
    </Card>
  );
}

function DiagnosisReport({
  pods,
  started,
  running,
  truncated,
  findings,
  time,
}: Diagnosis & { time: string }): ReactNode {
  return (
    <>
      <p className="body muted">
        Read {formatCount(pods, 'pod')} <RelativeTime time={time} />: {formatNumber(started)} started,{' '}
        {formatNumber(running)} running.
        {truncated && <b> There are more pods than were read.</b>}
        {pods === 0 && ' No pod was found, so the cause is unknown: check the KMM operator on the cluster.'}
        {pods > 0 && findings.length === 0 && ' No failures found.'}
      </p>
      <ul className="items">
        {findings.map((finding, index) => (
          <PodFindingItem key={index} {...finding} />
        ))}
      </ul>
    </>
  );
}

function PodFindingItem(finding: PodFinding): ReactNode {
  const { reason, role, message, remedy, pods, nodes, exampleNodes, examplePods, firstSeen, lastSeen, replaced } =
    finding;
  return (
    <li className="item">
      {replaced ? <StateBadge state="Idle">Replaced</StateBadge> : <StateBadge state="Failed">Failing</StateBadge>}
      <div>
        <p className="item-title">
          <b>{reason}</b> {message}
        </p>
        <Remedy>{remedy}</Remedy>
        <p className="row meta">
          <code>{role}</code>
          {examplePods[0] && <span title={examplePods.join(', ')}>such as {examplePods[0]}</span>}
          {exampleNodes.length > 0 && <span>on {exampleNodes.join(', ')}</span>}
          {firstSeen && lastSeen && (
            <span>
              first <RelativeTime time={firstSeen} />, last <RelativeTime time={lastSeen} />
            </span>
          )}
        </p>
      </div>
      <p className="item-counts">
        <b>{formatCount(pods, 'pod')}</b>
        <span>{formatCount(nodes, 'node')}</span>
      </p>
    </li>
  );
}
