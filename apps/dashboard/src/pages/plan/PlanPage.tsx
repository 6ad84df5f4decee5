import type { Plan } from '#contract/plan.js';
import { useMutation } from '@tanstack/react-query';
import { FileDiff } from 'lucide-react';
import type { ReactNode } from 'react';
import { useHub } from '../../api/queries';
import { fetchJson } from '../../api/client';
import { useVisibleHubs } from '../../api/hubs';
import { useCachedState } from '../../api/cached-value';
import { RelativeTime } from '../../ui/RelativeTime';
import { toIsoString } from '../../ui/format';
import { ErrorAlert, LoadingIndicator } from '../../ui/QueryResult';
import { Card, EmptyState, Page } from '../../ui/layout';
import { OpenFileButton } from './OpenFileButton';
import { PlanResult } from './PlanResult';

const YAML_PLACEHOLDER = `apiVersion: hub.kmm.sigs.x-k8s.io/v1beta1
kind: ManagedClusterModule
metadata:
  name: gpu
spec:
  …
---
# Its ModulePolicy may follow.`;

/** The service's limit on a request body. */
const MAX_FILE_MIB = 3;

/** Unlike `file.text()`, a FileReader decodes by the byte order mark, as kubectl does. */
function readFile(file: File): Promise<string> {
  if (file.size > MAX_FILE_MIB * 2 ** 20) throw new Error(`${file.name} is larger than ${MAX_FILE_MIB} MiB.`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsText(file);
  });
}

async function fetchPlan(text: string, fileName: string, hub?: string): Promise<Plan> {
  // Loaded lazily: the YAML parser is large, and only this page uses it.
  const { parseProposal } = await import('./proposal');
  return fetchJson<Plan>('/plan', { params: { hub }, body: parseProposal(text, fileName) });
}

/** A plan, with the input and the time that it was computed for. */
interface PlanPreview {
  text: string;
  hub: string | undefined;
  time: string;
  plan: Plan;
}

export function PlanPage(): ReactNode {
  const hub = useHub();
  const hasMultipleHubs = useVisibleHubs().length > 1;
  const [text, saveDraft] = useCachedState('plan draft', '');
  const [lastPreview, savePreview] = useCachedState<PlanPreview | null>('plan preview', null);
  const preview = lastPreview?.text === text && lastPreview.hub === hub ? lastPreview : null;
  const planMutation = useMutation({
    mutationFn: async (file?: File) => {
      savePreview(null);
      const proposalText = file ? await readFile(file) : text;
      saveDraft(proposalText);
      const plan = await fetchPlan(proposalText, file?.name ?? 'input', hub);
      savePreview({ text: proposalText, hub, time: toIsoString(Date.now()), plan });
    },
  });
  const requestPlan = (): void => planMutation.mutate(undefined);

  function handleEdit(editedText: string): void {
    saveDraft(editedText);
    // Discard the error of the previous text.
    planMutation.reset();
  }

  return (
    <Page title="Plan" subtitle="Preview the effect of a change before you apply it. This is a dry run.">
      <div className="plan">
        <Card
          title="Proposed module"
          actions={
            <>
              <OpenFileButton onOpen={planMutation.mutate} />
              <button className="primary" disabled={!text.trim() || planMutation.isPending} onClick={requestPlan}>
                Preview
              </button>
            </>
          }
        >
          <textarea
            aria-label="YAML"
            placeholder={YAML_PLACEHOLDER}
            spellCheck={false}
            autoFocus
            value={text}
            onChange={(event) => handleEdit(event.target.value)}
            onKeyDown={(event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && requestPlan()}
          />
        </Card>
        <div className="stack" aria-live="polite">
          {planMutation.isIdle && !preview && (
            <EmptyState icon={FileDiff} title="Paste a module as YAML, and press Preview.">
              <kbd>Ctrl</kbd> <kbd>Enter</kbd> does the same.{' '}
              {hasMultipleHubs && 'The plan is for the hub that this service runs on.'}
            </EmptyState>
          )}
          {planMutation.isPending && <LoadingIndicator />}
          {planMutation.error && <ErrorAlert>{planMutation.error.message}</ErrorAlert>}
          {preview && (
            <>
              <PlanResult {...preview.plan} />
              <p className="muted">
                Previewed <RelativeTime time={preview.time} />. Press Preview again to include later changes in the
                fleet.
              </p>
            </>
          )}
        </div>
      </div>
    </Page>
  );
}
