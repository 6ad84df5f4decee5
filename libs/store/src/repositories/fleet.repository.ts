import { Inject, Injectable } from '@nestjs/common';
import type { Page, WithFreshness } from '#contract/common.js';
import type { Cluster, FleetMap, Module, Summary, Target, TargetCounts } from '#contract/fleet.js';
import type { Image, ImageNodes, Revision, RevisionDiff } from '#contract/inventory.js';
import type { TargetNodes } from '#contract/nodes.js';
import type * as Query from '#contract/queries.js';
import type { Kernel, Problem, StateSeries, Transition } from '#contract/reports.js';
import type { Silence, SilenceBody } from '#contract/silences.js';
import type { ActiveSilence } from '#fleet/silences/silence.js';
import { Database } from '../database/database.js';
import { HubIdentity } from '../hub-identity.js';
import { ProjectionWriter } from '../projection/projection-writer.js';
import { STORE_OPTIONS, type StoreOptions } from '../store-options.js';
import { StoreStatus } from '../store-status.js';
import { getCluster, listClusters } from './clusters.queries.js';
import { getFleetMap } from './fleet-map.queries.js';
import { listHistoricalTargets } from './historical-targets.queries.js';
import { HubScopedQuery, type QueryContext } from './hub-scoped-query.js';
import { listImageNodes, listImages } from './images.queries.js';
import { listKernels } from './kernels.queries.js';
import { getModule, getModuleRollout, listModules, listModuleTotals, type ModuleTotals } from './modules.queries.js';
import { getTargetNodes } from './nodes.queries.js';
import { listProblems } from './problems.queries.js';
import { getRevisionDiff, listRevisions, listVersions, type RevisionKey } from './revisions.queries.js';
import {
  addSilence,
  getSilenceCounts,
  listActiveSilences,
  listSilences,
  removeSilence,
  type SilenceCounts,
} from './silences.queries.js';
import { getStateSeries } from './state-series.queries.js';
import { getHistoricalSummary, getSummary } from './summary.queries.js';
import { countHistoricalTargets, countTargets } from './target-counts.queries.js';
import { getTarget, listTargets } from './targets.queries.js';
import { listTransitions } from './transitions.queries.js';

/**
 * Every read of the stored fleet, and the writes of silences.
 * A method rejects with a `ServiceError`: 'invalid' for an invalid cursor, selector or time,
 * 'notFound' for a missing item or hub, and 'unavailable' while the database is down or hung.
 */
@Injectable()
export class FleetRepository {
  private readonly context: QueryContext;

  constructor(
    @Inject(STORE_OPTIONS) options: StoreOptions,
    database: Database,
    identity: HubIdentity,
    writer: ProjectionWriter,
    status: StoreStatus,
  ) {
    this.context = { options, pool: database.readPool, identity, writer, status };
  }

  async getSummary(query: Query.SummaryQuery): Promise<Summary> {
    const scope = this.createListScope(query);
    return query.at ? getHistoricalSummary(scope, query.at) : getSummary(scope);
  }

  async listModules(query: Query.ModulesQuery): Promise<Page<Module>> {
    return listModules(this.createListScope(query), query);
  }

  async listModuleTotals(): Promise<ModuleTotals[]> {
    return listModuleTotals(this.createItemScope({}));
  }

  async getModule(name: string, query: Query.HubQuery): Promise<WithFreshness<Module>> {
    return getModule(this.createItemScope(query), name);
  }

  async getModuleRollout(name: string, query: Query.HubQuery): Promise<WithFreshness<Pick<Module, 'rollout'>>> {
    return getModuleRollout(this.createItemScope(query), name);
  }

  async listClusters(query: Query.ClustersQuery): Promise<Page<Cluster>> {
    return listClusters(this.createListScope(query), query);
  }

  async getCluster(name: string, query: Query.HubQuery): Promise<WithFreshness<Cluster>> {
    return getCluster(this.createItemScope(query), name);
  }

  async listTargets(query: Query.TargetsQuery): Promise<Page<Target>> {
    const scope = this.createListScope(query);
    return query.at ? listHistoricalTargets(scope, query, query.at) : listTargets(scope, query);
  }

  async countTargets(query: Query.TargetCountsQuery): Promise<TargetCounts> {
    const scope = this.createListScope(query);
    return query.at ? countHistoricalTargets(scope, query, query.at) : countTargets(scope, query);
  }

  async getTarget(module: string, cluster: string, query: Query.HubQuery): Promise<WithFreshness<Target>> {
    return getTarget(this.createItemScope(query), module, cluster);
  }

  async getTargetNodes(module: string, cluster: string, query: Query.HubQuery): Promise<TargetNodes> {
    return getTargetNodes(this.createItemScope(query), module, cluster);
  }

  async listImages(query: Query.ImagesQuery): Promise<Page<Image>> {
    return listImages(this.createListScope(query), query);
  }

  async listImageNodes(query: Query.ImageNodesQuery): Promise<Page<ImageNodes>> {
    return listImageNodes(this.createListScope(query), await this.listTargets(query), query);
  }

  async listRevisions(module: string, query: Query.RevisionsQuery): Promise<Page<Revision>> {
    return listRevisions(this.createItemScope(query), module, query);
  }

  async getRevisionDiff(module: string, query: Query.RevisionDiffQuery): Promise<RevisionDiff> {
    return getRevisionDiff(this.createItemScope(query), module, query);
  }

  async listVersions(keys: RevisionKey[]): ReturnType<typeof listVersions> {
    return listVersions(this.createListScope({}), keys);
  }

  async getFleetMap(query: Query.MapQuery): Promise<FleetMap> {
    return getFleetMap(this.createListScope(query), query);
  }

  async listProblems(query: Query.ProblemsQuery): Promise<Page<Problem>> {
    return listProblems(this.createListScope(query), query);
  }

  async listKernels(query: Query.KernelsQuery): Promise<Page<Kernel>> {
    return listKernels(this.createListScope(query), query);
  }

  async listTransitions(query: Query.HistoryQuery): Promise<Page<Transition>> {
    return listTransitions(this.createListScope(query), query);
  }

  async getStateSeries(query: Query.SeriesQuery): Promise<StateSeries> {
    return getStateSeries(this.createListScope(query), query);
  }

  async listSilences(query: Query.SilencesQuery): Promise<Page<Silence>> {
    return listSilences(this.createListScope(query), query);
  }

  async listActiveSilences(): Promise<ActiveSilence[]> {
    return listActiveSilences(this.createItemScope({}));
  }

  async getSilenceCounts(): Promise<SilenceCounts> {
    return getSilenceCounts(this.createItemScope({}));
  }

  async addSilence(body: SilenceBody, author: string): Promise<Silence> {
    return addSilence(this.createItemScope({}), body, author);
  }

  async removeSilence(id: number, userName: string): Promise<Silence> {
    return removeSilence(this.createItemScope({}), id, userName);
  }

  /** Without `hub`, a list covers every hub that this service shows. */
  private createListScope({ hub }: Query.HubQuery): HubScopedQuery {
    return new HubScopedQuery(this.context, hub);
  }

  /** Without `hub`, a single item is looked up in this service's own hub. */
  private createItemScope({ hub = this.context.options.hub }: Query.HubQuery): HubScopedQuery {
    return new HubScopedQuery(this.context, hub);
  }
}
