import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { KubeObject } from '#kube/client/api.js';
import { SECRETS } from '#kube/client/resources.js';
import { REPOSITORY_ROOT } from './repository.js';
import type { KubeServer } from './kube-server.js';
import { BIN_PATH, IMAGE_NODE_COMMAND, Service, type Environment } from './service.js';
import { requireTool } from './tools.js';

interface Volume {
  name: string;
  secret?: { secretName: string };
  persistentVolumeClaim?: { claimName: string };
}

interface Container {
  args: string[];
  env?: { name: string; value: string }[];
  volumeMounts: { name: string; mountPath: string; readOnly?: boolean }[];
}

export interface PodSpec {
  serviceAccountName?: string;
  containers: [Container];
  volumes: Volume[];
}

/** A UID with no entry in /etc/passwd, as OpenShift assigns. */
export const ARBITRARY_UID = 1_000_680_000;

const SERVICE_ACCOUNT_PATH = '/var/run/secrets/kubernetes.io/serviceaccount';
/** Host paths that replace the container image. */
const IMAGE_PATHS = [
  '/usr',
  '/bin',
  '/lib',
  '/lib64',
  '/etc/passwd',
  dirname(dirname(process.execPath)),
  REPOSITORY_ROOT,
];

/** Runs a pod spec in bubblewrap, with its arguments, environment, service account and volumes, on a read-only root. */
export class ChartPod {
  private constructor(
    /** The command prefix that runs a program inside the pod. */
    readonly sandboxCommand: string[],
    private readonly args: string[],
    private readonly env: Environment,
  ) {}

  static async fromSpec(kube: KubeServer, namespace: string, spec: PodSpec): Promise<ChartPod> {
    const [{ args, env = [], volumeMounts }] = spec.containers;
    const token = await kube.createServiceAccountToken(spec.serviceAccountName ?? 'default', namespace);
    const serviceAccountDirectory = createVolumeDirectory(kube, { token, namespace, 'ca.crt': kube.certificates.ca });
    const mounts = volumeMounts.map(async ({ name, mountPath, readOnly }) => {
      const volume = spec.volumes.find((candidate) => candidate.name === name)!;
      return [readOnly ? '--ro-bind' : '--bind', await provisionVolume(kube, namespace, volume), mountPath];
    });
    const sandboxCommand = [
      [requireTool('bwrap'), '--die-with-parent', '--unshare-pid', '--as-pid-1', '--proc', '/proc', '--dev', '/dev'],
      ['--unshare-user', '--uid', String(ARBITRARY_UID), '--gid', '0'],
      ...(await Promise.all(mounts)),
      ...[...IMAGE_PATHS, realpathSync(join(REPOSITORY_ROOT, 'node_modules'))].map((path) => [
        '--ro-bind-try',
        path,
        path,
      ]),
      ['--ro-bind', serviceAccountDirectory, SERVICE_ACCOUNT_PATH, '--remount-ro', '/', '--chdir', '/'],
    ];
    return new ChartPod(sandboxCommand.flat(), args, {
      HOME: '/',
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      KUBERNETES_SERVICE_PORT: String(kube.port),
      ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
    });
  }

  /** The pod shares the host's network, so it listens on the loopback `address`, with REST on an ephemeral port. */
  start(address: string): Promise<Service> {
    const env = { ...this.env, MODFLEET_HOST: address, MODFLEET_PORT: '0' };
    return new Service(this.args, env, BIN_PATH, [...this.sandboxCommand, ...IMAGE_NODE_COMMAND]).waitUntilListening();
  }
}

/** Returns the volume's directory. A PersistentVolumeClaim's directory persists across pods. */
async function provisionVolume(kube: KubeServer, namespace: string, volume: Volume): Promise<string> {
  if (volume.persistentVolumeClaim) {
    const directory = join(kube.directory, `claim-${volume.persistentVolumeClaim.claimName}`);
    mkdirSync(directory, { recursive: true });
    return directory;
  }
  if (!volume.secret) return createVolumeDirectory(kube, {});
  const name = volume.secret.secretName;
  const { data } = (await kube.api.get<KubeObject & { data: Record<string, string> }>(SECRETS, { namespace, name }))!;
  return createVolumeDirectory(
    kube,
    Object.fromEntries(Object.entries(data).map(([file, text]) => [file, atob(text)])),
  );
}

function createVolumeDirectory(kube: KubeServer, files: Record<string, string>): string {
  const directory = mkdtempSync(join(kube.directory, 'volume-'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  return directory;
}
