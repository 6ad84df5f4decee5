import { Controller, Get, Res } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { createPageSchema } from '#contract/common.js';
import { HistoryQuery, SeriesQuery } from '#contract/queries.js';
import { StateSeries, Transition } from '#contract/reports.js';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import { READ_PERMISSION, RequirePermission } from '../auth/permission.js';
import { ApiJsonResponse } from '../http/openapi.js';
import { ValidatedQuery } from '../http/parameters.js';
import { HISTORY_CSV } from '../responses/csv-layouts.js';
import { ResponseWriter } from '../responses/response-writer.js';
import { VersionCache } from '../versions/version-cache.js';
import { getAppliedVersion } from '../versions/version-fields.js';

@Controller('api/v1/history')
@ApiTags('Causes and history')
@RequirePermission(READ_PERMISSION)
export class HistoryController {
  constructor(
    private readonly repository: FleetRepository,
    private readonly responseWriter: ResponseWriter,
    private readonly versionCache: VersionCache,
  ) {}

  @Get()
  @ApiJsonResponse(createPageSchema(Transition), 'Transitions, newest first')
  listTransitions(@ValidatedQuery(HistoryQuery) query: HistoryQuery, @Res() reply: FastifyReply): Promise<void> {
    return this.responseWriter.sendList(reply, query, {
      csvLayout: HISTORY_CSV,
      loadPage: async (pageQuery) =>
        this.versionCache.resolvePage(await this.repository.listTransitions(pageQuery), getAppliedVersion),
    });
  }

  @Get('states')
  @ApiJsonResponse(StateSeries, 'State counts over time')
  getStateSeries(@ValidatedQuery(SeriesQuery) query: SeriesQuery): Promise<StateSeries> {
    return this.repository.getStateSeries(query);
  }
}
