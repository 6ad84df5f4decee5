import { AGENT_NAMESPACE, REPORT_CONFIG_MAP, REPORT_KEY } from '#fleet/agent/names.js';
import { buildAgentWork } from '#fleet/agent/work.js';
import type { Manifest } from '#fleet/model/object.js';
import { parseReport } from '#fleet/nodes/parse-report.js';
import type { SpokeReport } from '#fleet/nodes/report.js';
import type { UpgradeInstructions } from '#fleet/upgrade/instructions.js';
import type { KubeApi } from '#kube/client/api.js';
import { CONFIG_MAPS } from '#kube/client/resources.js';
import { getResource } from '../resources.js';
import { MODULE_NAMESPACE } from './spoke-objects.js';

/** Creates `object`, and then writes its status if the server dropped it. */
export async function createObject(api: KubeApi, object: Manifest): Promise<void> {
  const resource = getResource(object);
  await api.create(resource, object);
  if (!object.status || object.kind === 'Node') return;
  await api.patch(resource, object.metadata, { status: object.status }, { subresource: 'status' });
}

/** Creates `object`, or merges it into the existing one. */
export async function upsertObject(api: KubeApi, object: Manifest): Promise<void> {
  const resource = getResource(object);
  if (await api.get(resource, object.metadata)) await api.patch(resource, object.metadata, object);
  else await createObject(api, object);
}

export const buildWorkManifests = (upgrades?: UpgradeInstructions): Manifest[] =>
  buildAgentWork({
    cluster: 'spoke',
    image: 'registry.example.com/modfleet:1',
    namespaces: [MODULE_NAMESPACE],
    upgrades,
  }).spec!.workload!.manifests!;

/** Throws if the spoke has no valid report. */
export async function fetchReport(api: KubeApi): Promise<SpokeReport> {
  const ref = { name: REPORT_CONFIG_MAP, namespace: AGENT_NAMESPACE };
  const configMap = await api.get<Manifest & { data?: Record<string, string> }>(CONFIG_MAPS, ref);
  const { report, error } = parseReport(configMap?.data?.[REPORT_KEY]);
  if (error) throw new Error(error.message);
  return report;
}
