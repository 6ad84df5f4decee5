import { createReadStream, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { SIMULATED_CLUSTERS } from './rollouts/fleet.js';

export interface AuditedWrite {
  verb: 'create' | 'update' | 'patch' | 'delete';
  /** The work's name. */
  module: string;
  cluster: string;
  /** When the API server received the request, in epoch milliseconds. */
  timestamp: number;
  /** The stored work. Logged only for `SIMULATED_CLUSTERS`. */
  work: ManifestWork | undefined;
}

interface AuditEvent {
  verb: AuditedWrite['verb'];
  objectRef: { name: string; namespace: string };
  requestReceivedTimestamp: string;
  responseStatus: { code: number };
  responseObject?: ManifestWork;
}

const SERVICE_WRITE_RULE = {
  userGroups: ['system:serviceaccounts'],
  verbs: ['create', 'update', 'patch', 'delete'],
  resources: [{ group: WORKS.group }],
};

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  omitManagedFields: true,
  rules: [
    { level: 'RequestResponse', namespaces: SIMULATED_CLUSTERS.map(({ name }) => name), ...SERVICE_WRITE_RULE },
    { level: 'Metadata', ...SERVICE_WRITE_RULE },
  ],
};

/** Large enough that the log is never rotated. */
const MAX_LOG_MEGABYTES = 100_000;

/** The API server's audit log of the service's writes to ManifestWorks. */
export class AuditLog {
  readonly #directory = mkdtempSync(join(tmpdir(), 'modfleet-audit-'));
  readonly #logPath = join(this.#directory, 'log');
  readonly apiServerFlags: string[];
  #consumedByteCount = 0;

  constructor() {
    const policyPath = join(this.#directory, 'policy');
    writeFileSync(policyPath, JSON.stringify(AUDIT_POLICY));
    this.apiServerFlags = [
      `--audit-policy-file=${policyPath}`,
      `--audit-log-path=${this.#logPath}`,
      `--audit-log-maxsize=${MAX_LOG_MEGABYTES}`,
    ];
  }

  /** Returns the writes that succeeded since the last call. */
  async readNewWrites(): Promise<AuditedWrite[]> {
    const bytes = await buffer(createReadStream(this.#logPath, { start: this.#consumedByteCount }));
    this.#consumedByteCount += bytes.lastIndexOf('\n') + 1;
    return bytes
      .toString()
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line) as AuditEvent)
      .filter(({ responseStatus }) => responseStatus.code < 300)
      .map(({ verb, objectRef, requestReceivedTimestamp, responseObject }) => ({
        verb,
        module: objectRef.name,
        cluster: objectRef.namespace,
        timestamp: Date.parse(requestReceivedTimestamp),
        work: responseObject,
      }));
  }

  removeFiles(): void {
    rmSync(this.#directory, { recursive: true });
  }
}
