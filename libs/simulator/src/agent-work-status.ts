import { REPORT_CONFIG_MAP, REPORT_KEY } from '#fleet/agent/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { buildWorkStatus } from './work-status.js';

export interface AgentWorkOutcome {
  /** The content of the report's ConfigMap. Ignored if the work does not run the agent. */
  reportText?: string | undefined;
  /** The error with which the spoke's API server rejected the work's first manifest. */
  applyError?: string | undefined;
}

/** Builds the status that the work agent writes for the current generation of the agent's `work`. */
export function buildAgentWorkStatus(
  work: ManifestWork,
  { reportText, applyError }: AgentWorkOutcome = {},
): NonNullable<ManifestWork['status']> {
  const status = buildWorkStatus(work, { applyError });
  const manifests = status.resourceStatus!.manifests!;
  if (applyError) {
    const failureFields = {
      status: 'False',
      reason: 'AppliedManifestFailed',
      message: `Failed to apply manifest: ${applyError}`,
    };
    Object.assign(manifests[0]!.conditions![0]!, failureFields);
  }
  const configMap = manifests.find(({ resourceMeta }) => resourceMeta?.name === REPORT_CONFIG_MAP);
  const fieldValue = { type: 'String', string: reportText };
  if (configMap && reportText !== undefined) configMap.statusFeedback = { values: [{ name: REPORT_KEY, fieldValue }] };
  return status;
}
