import {
  createParamDecorator,
  ForbiddenException,
  Injectable,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { FastifyRequest } from 'fastify';
import { FORWARDED_TOKEN_HEADER } from '#contract/session.js';
import { ApiOptions } from '../api-options.js';
import { AuthService } from './auth.service.js';
import {
  formatPermission,
  PERMISSION_KEY,
  READ_PERMISSION,
  type Permission,
  type PermissionRequirement,
} from './permission.js';

interface Grant {
  user: string;
  permission: Permission;
}

type AuthenticatedRequest = FastifyRequest<{ Params: Record<string, string> }> & { grant: Grant };

const getRequest = (context: ExecutionContext): AuthenticatedRequest => context.switchToHttp().getRequest();

/** Injects the name of the authenticated user. */
export const UserName = createParamDecorator((_: unknown, context: ExecutionContext) => getRequest(context).grant.user);

/** Injects the first of the route's permissions that the user has. */
export const GrantedPermission = createParamDecorator(
  (_: unknown, context: ExecutionContext) => getRequest(context).grant.permission,
);

/** The global guard. A route without `@RequirePermission` or `@Public` requires `READ_PERMISSION`. */
@Injectable()
export class AuthGuard implements CanActivate {
  constructor(
    private readonly options: ApiOptions,
    private readonly authService: AuthService,
    private readonly reflector: Reflector,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const targets = [context.getHandler(), context.getClass()];
    const requirement = this.reflector.getAllAndOverride<PermissionRequirement | null>(PERMISSION_KEY, targets);
    if (requirement === null) return true;
    const request = getRequest(context);
    const permission = typeof requirement === 'function' ? requirement(request.params) : requirement;
    request.grant = await this.authorizeRequest(request, ...[permission ?? READ_PERMISSION].flat());
    return true;
  }

  /** Throws if the request's token is invalid or has none of `permissions`. */
  async authorizeRequest(request: FastifyRequest, ...permissions: Permission[]): Promise<Grant> {
    if (this.options.authMode === 'none') return { user: 'anonymous', permission: permissions[0]! };
    const caller = { token: getToken(request), address: request.ip };
    const result = await this.authService.authorizeCaller(caller, ...permissions);
    if (result.isAllowed) return result;
    if (result.user === null)
      throw new UnauthorizedException('The hub does not accept this token: it may have expired');
    const actions = permissions.map(formatPermission).join(' or ');
    throw new ForbiddenException(`User "${result.user}" may not ${actions} on the hub`);
  }
}

function getToken({ headers }: FastifyRequest): string {
  const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? headers[FORWARDED_TOKEN_HEADER];
  if (typeof token === 'string' && token) return token;
  throw new UnauthorizedException('Send a token for the hub as `Authorization: Bearer TOKEN`');
}
