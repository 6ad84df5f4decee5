import { collectProposals, type Proposal } from '#contract/manifest/proposal.js';
import type { Plan } from '#contract/plan.js';
import { MODULES } from '#fleet/model/names.js';
import { UsageError } from '../exit.js';
import { getDisplayName } from '../offline/files.js';
import { readManifests } from '../offline/read.js';
import type { ClientOptions } from './options.js';
import { isStructuredOutput, printLines, printStructuredOutput, warnIfStale } from './output.js';
import { RestClient } from './rest.js';
import { sanitizeForTerminal } from './terminal.js';
import { formatPlansMarkdown } from './views/plan-markdown.js';
import { formatPlan } from './views/plan.js';

type PlanOptions = ClientOptions & { filename: string[]; detailedExitcode?: boolean };

export async function runPlan(options: PlanOptions): Promise<void> {
  const client = new RestClient(options);
  const plans: Plan[] = [];
  for (const proposal of await readProposals(options.filename)) {
    plans.push(await client.post<Plan>(['plan'], proposal, { hub: options.hub }));
  }
  if (options.detailedExitcode) process.exitCode = getDetailedExitCode(plans);
  else if (plans.some(({ faults }) => faults.length > 0)) process.exitCode = 1;
  const planList = { items: plans, stale: plans.some(({ stale }) => stale) };
  if (isStructuredOutput(options)) return printStructuredOutput(plans.length === 1 ? plans[0]! : planList, options);
  const sanitizedPlans = sanitizeForTerminal(plans);
  const formatText = (plan: Plan): string => formatPlan(plan, options.output === 'wide').join('\n');
  printLines([
    options.output === 'markdown' ? formatPlansMarkdown(sanitizedPlans) : sanitizedPlans.map(formatText).join('\n\n'),
  ]);
  warnIfStale(planList);
}

/** Returns the exit code of the most severe plan. Exit code 2 is reserved for usage errors. */
function getDetailedExitCode(plans: Plan[]): number {
  if (plans.some(({ revision, stale }) => revision === null || stale)) return 1;
  if (plans.some(({ lost }) => lost.count > 0)) return 4;
  const hasChanges = ({ revision, currentRevision, gained, changed, immediateWrites }: Plan): boolean =>
    revision !== currentRevision || gained.count + changed.count + immediateWrites.length > 0;
  return plans.some(hasChanges) ? 3 : 0;
}

async function readProposals(files: string[]): Promise<Proposal[]> {
  const proposals = collectProposals(await readManifests(files));
  if (proposals.length > 0) return proposals;
  throw new UsageError(`found no ${MODULES.kind} in ${files.map(getDisplayName).join(', ')}.`);
}
