import { SESSION_TOKEN_PREFIX, type UserInfo } from '#contract/session.js';
import type { KubeApi, KubeObject, Resource } from '#kube/client/api.js';
import { ACCESS_REVIEWS, TOKEN_REVIEWS } from '#kube/client/resources.js';
import type { Permission } from './permission.js';
import { reviewSession } from './session-review.js';

interface Review<Status> extends KubeObject {
  spec: object;
  status?: Status;
}

/** `user` is null if the token is not authenticated. */
export type AuthResult =
  { isAllowed: true; user: string; permission: Permission } | { isAllowed: false; user: string | null };

/**
 * Authenticates `token`, then creates a SubjectAccessReview for each of `permissions` until one is allowed. Rejects
 * if a request fails.
 */
export async function reviewAccess(kubeApi: KubeApi, token: string, permissions: Permission[]): Promise<AuthResult> {
  const identity = await (token.startsWith(SESSION_TOKEN_PREFIX) ? reviewSession : reviewToken)(kubeApi, token);
  if (!identity) return { isAllowed: false, user: null };
  const { username: user, uid, groups, extra } = identity;
  for (const permission of permissions) {
    const spec = { user, uid, groups, extra, resourceAttributes: permission };
    const accessStatus = await createReview<{ allowed: boolean }>(kubeApi, ACCESS_REVIEWS, 'SubjectAccessReview', spec);
    if (accessStatus?.allowed === true) return { isAllowed: true, user, permission };
  }
  return { isAllowed: false, user };
}

async function reviewToken(kubeApi: KubeApi, token: string): Promise<UserInfo | undefined> {
  const status = await createReview<{ authenticated?: boolean; user: UserInfo }>(
    kubeApi,
    TOKEN_REVIEWS,
    'TokenReview',
    {
      token,
    },
  );
  return status?.authenticated ? status.user : undefined;
}

async function createReview<Status>(
  kubeApi: KubeApi,
  resource: Resource,
  kind: string,
  spec: object,
): Promise<Status | undefined> {
  const apiVersion = `${resource.group}/${resource.version}`;
  const review = await kubeApi.create<Review<Status>>(resource, { apiVersion, kind, metadata: { name: '' }, spec });
  return review.status;
}
