/** The protocol by which a caller proves its identity through the API server's service proxy: see docs/sign-in.md. */

export const SESSIONS = { group: 'modfleet.io', version: 'v1alpha1', kind: 'Session', plural: 'sessions' } as const;

export const SESSION_TTL_MS = 600_000;
/** Distinguishes a session token from a token of the hub. */
export const SESSION_TOKEN_PREFIX = 'modfleet-session.';
/** An alternative to `Authorization`, which the API server removes from a proxied request. */
export const FORWARDED_TOKEN_HEADER = 'x-forwarded-access-token';

export interface UserInfo {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

/** `metadata.name` is the hexadecimal SHA-256 hash of the session token. */
export interface Session {
  metadata: { name: string; uid: string; creationTimestamp: string };
  spec: {
    /** An admission policy requires this to be the object's creator. */
    user: UserInfo;
    /** Set by the CRD's default. `name` has the service proxy's form, `SCHEME:NAME:PORT`. */
    service: { namespace: string; name: string };
  };
}
