import { hash } from 'node:crypto';
import { SESSION_TTL_MS, SESSIONS, type Session, type UserInfo } from '#contract/session.js';
import { ignoreNotFound, type KubeApi, type KubeObject } from '#kube/client/api.js';
import { ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS } from '#kube/client/resources.js';

/** The name of the chart's ValidatingAdmissionPolicy and its binding, which verify a session's `spec.user`. */
const POLICY_NAME = `${SESSIONS.plural}.${SESSIONS.group}`;
/** An API server enforces a new policy about 1 s after its creation. */
const POLICY_ACTIVATION_MS = 5000;

type CreatedObject = KubeObject & { metadata: { creationTimestamp: string } };

const getCreationTime = ({ metadata }: CreatedObject): number => Date.parse(metadata.creationTimestamp);

export const isSessionExpired = (session: Session): boolean => Date.now() > getCreationTime(session) + SESSION_TTL_MS;

/** Returns the user who created the session of `token`, or undefined if there is no valid session. */
export async function reviewSession(kubeApi: KubeApi, token: string): Promise<UserInfo | undefined> {
  const session = await kubeApi.get<Session>(SESSIONS, { name: hash('sha256', token) }).catch(ignoreNotFound);
  if (!session || isSessionExpired(session)) return undefined;
  return (await wasAdmittedByPolicy(kubeApi, session)) ? session.spec.user : undefined;
}

/** A session that was created while the policy or its binding was absent can name any user. */
async function wasAdmittedByPolicy(kubeApi: KubeApi, session: Session): Promise<boolean> {
  const objects = await Promise.all(
    [ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS].map((resource) =>
      kubeApi.get<CreatedObject>(resource, { name: POLICY_NAME }).catch(ignoreNotFound),
    ),
  );
  return objects.every(
    (object) => object && getCreationTime(object) + POLICY_ACTIVATION_MS <= getCreationTime(session),
  );
}
