import type { WithFreshness } from '#contract/common.js';
import type { Cluster, Module, Target } from '#contract/fleet.js';
import { UsageError } from '../exit.js';
import { formatHubFlags, splitTarget, type ClientOptions } from './options.js';
import { showResponse } from './output.js';
import { RestClient } from './rest.js';
import {
  formatCluster,
  formatModule,
  formatTarget,
  type ClusterReport,
  type ModuleReport,
  type TargetReport,
} from './views/details.js';

const MAX_ITEM_COUNT = 10;

export function runDescribe(
  kind: 'module' | 'cluster' | 'target',
  name: string,
  cluster: string | undefined,
  options: ClientOptions,
): Promise<void> {
  const client = new RestClient(options);
  if (kind === 'target') return showTarget(client, splitTarget(cluster ? `${name}/${cluster}` : name), options);
  if (cluster !== undefined) throw new UsageError(`describe ${kind} takes one name, got "${name}" and "${cluster}"`);
  return (kind === 'module' ? showModule : showCluster)(client, name, options);
}

export function showModule(client: RestClient, name: string, options: ClientOptions): Promise<void> {
  const fetchReport = async (): Promise<ModuleReport> => {
    const module = await client.get<WithFreshness<Module>>(['modules', name], { hub: options.hub });
    return { ...module, problems: await client.list(['problems'], { hub: module.hub, module: name }, MAX_ITEM_COUNT) };
  };
  return showResponse(client, options, fetchReport, (module) => formatModule(module, formatHubFlags(options)));
}

function showCluster(client: RestClient, name: string, options: ClientOptions): Promise<void> {
  const fetchReport = async (): Promise<ClusterReport> => {
    const cluster = await client.get<WithFreshness<Cluster>>(['clusters', name], { hub: options.hub });
    const query = { hub: cluster.hub, cluster: name };
    return {
      ...cluster,
      modules: await client.list(['targets'], query),
      history: await client.list(['history'], query, MAX_ITEM_COUNT),
    };
  };
  return showResponse(client, options, fetchReport, formatCluster);
}

function showTarget(client: RestClient, names: string[], options: ClientOptions): Promise<void> {
  const fetchReport = async (): Promise<TargetReport> => {
    const target = await client.get<WithFreshness<Target>>(['targets', ...names], { hub: options.hub });
    const { hub, module, cluster } = target;
    return {
      ...target,
      history: await client.list(['history'], { hub, module, cluster }, MAX_ITEM_COUNT),
      problems: await client.list(['problems'], { hub, module }),
    };
  };
  return showResponse(client, options, fetchReport, formatTarget);
}
