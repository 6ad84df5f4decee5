import { Controller, Get, Res } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { createPageSchema, Freshness, type WithFreshness } from '#contract/common.js';
import { Cluster, FleetMap, Module, Summary, Target, TargetCounts } from '#contract/fleet.js';
import { TargetNodes } from '#contract/nodes.js';
import {
  ClustersQuery,
  HubQuery,
  MapQuery,
  ModulesQuery,
  NodesQuery,
  SummaryQuery,
  TargetCountsQuery,
  TargetsQuery,
} from '#contract/queries.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import { READ_PERMISSION, RequirePermission } from '../auth/permission.js';
import { ApiJsonResponse } from '../http/openapi.js';
import { NameParam, ValidatedQuery } from '../http/parameters.js';
import { CLUSTERS_CSV, MODULES_CSV, TARGET_NODES_CSV, TARGETS_CSV } from '../responses/csv-layouts.js';
import { ResponseWriter } from '../responses/response-writer.js';
import { VersionCache } from '../versions/version-cache.js';
import { getModuleVersions, getTargetVersions } from '../versions/version-fields.js';

@Controller('api/v1')
@ApiTags('Fleet')
@RequirePermission(READ_PERMISSION)
export class FleetController {
  constructor(
    private readonly repository: FleetRepository,
    private readonly responseWriter: ResponseWriter,
    private readonly versionCache: VersionCache,
  ) {}

  @Get('summary')
  @ApiJsonResponse(Summary, "The fleet's totals")
  getSummary(@ValidatedQuery(SummaryQuery) query: SummaryQuery, @Res() reply: FastifyReply): Promise<void> {
    return this.responseWriter.sendCachedJson(reply, () => this.repository.getSummary(query));
  }

  @Get('modules')
  @ApiJsonResponse(createPageSchema(Module), 'Modules')
  listModules(@ValidatedQuery(ModulesQuery) query: ModulesQuery, @Res() reply: FastifyReply): Promise<void> {
    return this.responseWriter.sendList(reply, query, {
      csvLayout: MODULES_CSV,
      loadPage: async (pageQuery) =>
        this.versionCache.resolvePage(await this.repository.listModules(pageQuery), getModuleVersions),
      isCached: true,
    });
  }

  @Get('modules/:name')
  @ApiJsonResponse(Module.extend(Freshness.shape), 'One module')
  async getModule(
    @NameParam('name') name: string,
    @ValidatedQuery(HubQuery) query: HubQuery,
  ): Promise<WithFreshness<Module>> {
    return this.versionCache.resolveItem(await this.repository.getModule(name, query), getModuleVersions);
  }

  @Get('clusters')
  @ApiJsonResponse(createPageSchema(Cluster), 'Clusters')
  listClusters(@ValidatedQuery(ClustersQuery) query: ClustersQuery, @Res() reply: FastifyReply): Promise<void> {
    return this.responseWriter.sendList(reply, query, {
      csvLayout: CLUSTERS_CSV,
      loadPage: (pageQuery) => this.repository.listClusters(pageQuery),
    });
  }

  @Get('clusters/:name')
  @ApiJsonResponse(Cluster.extend(Freshness.shape), 'One cluster')
  getCluster(
    @NameParam('name') name: string,
    @ValidatedQuery(HubQuery) query: HubQuery,
  ): Promise<WithFreshness<Cluster>> {
    return this.repository.getCluster(name, query);
  }

  @Get('targets')
  @ApiJsonResponse(createPageSchema(Target), 'Targets: each is one module on one cluster')
  listTargets(@ValidatedQuery(TargetsQuery) query: TargetsQuery, @Res() reply: FastifyReply): Promise<void> {
    return this.responseWriter.sendList(reply, query, {
      csvLayout: TARGETS_CSV,
      loadPage: async (pageQuery) =>
        this.versionCache.resolvePage(await this.repository.listTargets(pageQuery), getTargetVersions),
    });
  }

  @Get('targets/counts')
  @ApiJsonResponse(TargetCounts, 'The number of matching targets in each state')
  countTargets(@ValidatedQuery(TargetCountsQuery) query: TargetCountsQuery): Promise<TargetCounts> {
    return this.repository.countTargets(query);
  }

  @Get('targets/:module/:cluster')
  @ApiJsonResponse(Target.extend(Freshness.shape), 'One target')
  async getTarget(
    @NameParam('module') module: string,
    @NameParam('cluster') cluster: string,
    @ValidatedQuery(HubQuery) query: HubQuery,
  ): Promise<WithFreshness<Target>> {
    return this.versionCache.resolveItem(await this.repository.getTarget(module, cluster, query), getTargetVersions);
  }

  @Get('targets/:module/:cluster/nodes')
  @ApiJsonResponse(TargetNodes, "The kernel, image, state and cause of each of a target's nodes")
  async getTargetNodes(
    @NameParam('module') module: string,
    @NameParam('cluster') cluster: string,
    @ValidatedQuery(NodesQuery) query: NodesQuery,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const targetNodes = await this.repository.getTargetNodes(module, cluster, query);
    return this.responseWriter.sendItem(reply, query, TARGET_NODES_CSV, targetNodes);
  }

  @Get('map')
  @ApiJsonResponse(FleetMap, 'The state of every target, in a compact encoding')
  getFleetMap(@ValidatedQuery(MapQuery) query: MapQuery): Promise<FleetMap> {
    return this.repository.getFleetMap(query);
  }
}
