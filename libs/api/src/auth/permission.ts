import { applyDecorators, SetMetadata } from '@nestjs/common';
import { ApiSecurity } from '@nestjs/swagger';
import { MODULES, POLICIES } from '#fleet/model/names.js';

/** The `resourceAttributes` of a SubjectAccessReview. */
export interface Permission {
  verb: string;
  group: string;
  resource: string;
  name?: string;
}

/** A permission, a list of which any one suffices, or a function that derives one from the route's path parameters. */
export type PermissionRequirement = Permission | Permission[] | ((params: Record<string, string>) => Permission);

export const READ_PERMISSION: Permission = { verb: 'list', group: MODULES.group, resource: MODULES.plural };
export const UPDATE_PERMISSION: Permission = { ...READ_PERMISSION, verb: 'update' };
/** The API server does not use this verb, so it authorizes only a plan. */
export const PLAN_PERMISSION: Permission = { ...READ_PERMISSION, verb: 'plan' };

export function getOperatePermission({ name }: Record<string, string>): Permission {
  return { verb: 'operate', group: POLICIES.group, resource: POLICIES.plural, name };
}

/** The API server has no such resource, so these permissions allow only adding and removing silences. */
export function getSilencePermission(verb: 'create' | 'delete'): Permission {
  return { verb, group: POLICIES.group, resource: 'silences' };
}

/** The metadata key of a route's `PermissionRequirement`. The value is null for a public route. */
export const PERMISSION_KEY = Symbol('permission');

export const RequirePermission = (requirement: PermissionRequirement): MethodDecorator & ClassDecorator =>
  applyDecorators(SetMetadata(PERMISSION_KEY, requirement), ApiSecurity('bearer'));

export const Public = (): MethodDecorator & ClassDecorator => SetMetadata(PERMISSION_KEY, null);

export function formatPermission({ verb, group, resource, name }: Permission): string {
  return `${verb} ${resource}.${group}${name === undefined ? '' : ` "${name}"`}`;
}
