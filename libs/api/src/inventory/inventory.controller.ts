import { Controller, Get, Res } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { createPageSchema } from '#contract/common.js';
import { Image, ImageNodes, Revision, RevisionDiff } from '#contract/inventory.js';
import { ImageNodesQuery, ImagesQuery, RevisionDiffQuery, RevisionsQuery } from '#contract/queries.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import { READ_PERMISSION, RequirePermission } from '../auth/permission.js';
import { ApiJsonResponse } from '../http/openapi.js';
import { NameParam, ValidatedQuery } from '../http/parameters.js';
import { IMAGE_NODES_CSV, IMAGES_CSV, REVISIONS_CSV } from '../responses/csv-layouts.js';
import { ResponseWriter } from '../responses/response-writer.js';
import { VersionCache } from '../versions/version-cache.js';
import { getAppliedVersion } from '../versions/version-fields.js';

@Controller('api/v1')
@ApiTags('Inventory')
@RequirePermission(READ_PERMISSION)
export class InventoryController {
  constructor(
    private readonly repository: FleetRepository,
    private readonly responseWriter: ResponseWriter,
    private readonly versionCache: VersionCache,
  ) {}

  @Get('images')
  @ApiJsonResponse(createPageSchema(Image), 'Each image in use, with its module, revision, clusters and nodes')
  listImages(@ValidatedQuery(ImagesQuery) query: ImagesQuery, @Res() reply: FastifyReply): Promise<void> {
    return this.responseWriter.sendList(reply, query, {
      csvLayout: IMAGES_CSV,
      loadPage: (pageQuery) => this.repository.listImages(pageQuery),
    });
  }

  @Get('images/nodes')
  @ApiJsonResponse(createPageSchema(ImageNodes), 'For each matching target, the nodes that run each matching image')
  listImageNodes(@ValidatedQuery(ImageNodesQuery) query: ImageNodesQuery, @Res() reply: FastifyReply): Promise<void> {
    return this.responseWriter.sendList(reply, query, {
      csvLayout: IMAGE_NODES_CSV,
      loadPage: async (pageQuery) =>
        this.versionCache.resolvePage(await this.repository.listImageNodes(pageQuery), getAppliedVersion),
    });
  }

  @Get('modules/:name/revisions')
  @ApiJsonResponse(createPageSchema(Revision), "The module's revisions, newest first, even if it has been deleted")
  listRevisions(
    @NameParam('name') name: string,
    @ValidatedQuery(RevisionsQuery) query: RevisionsQuery,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    return this.responseWriter.sendList(reply, query, {
      csvLayout: REVISIONS_CSV,
      loadPage: (pageQuery) => this.repository.listRevisions(name, pageQuery),
    });
  }

  @Get('modules/:name/revisions/diff')
  @ApiJsonResponse(RevisionDiff, "The difference between two of the module's revisions")
  getRevisionDiff(
    @NameParam('name') name: string,
    @ValidatedQuery(RevisionDiffQuery) query: RevisionDiffQuery,
  ): Promise<RevisionDiff> {
    return this.repository.getRevisionDiff(name, query);
  }
}
