import type { Manifest } from '../model/object.js';
import { CORDON_TAINT } from '../nodes/eligibility.js';
import { AGENT_NAME, AGENT_NAMESPACE } from './names.js';

/** V8 flags that reduce memory use: a small heap and no optimizing compiler. `NODE_OPTIONS` does not accept them. */
export const AGENT_V8_FLAGS = ['--optimize-for-size', '--no-opt', '--no-maglev', '--liftoff-only'];

const TOLERATIONS = [
  ...['control-plane', 'master', 'infra'].map((role) => ({
    key: `node-role.kubernetes.io/${role}`,
    operator: 'Exists',
  })),
  // By default a pod stays on a failed node for 5 minutes, during which nothing would report that failure.
  ...['not-ready', 'unreachable'].map((condition) => ({
    key: `node.kubernetes.io/${condition}`,
    operator: 'Exists',
    effect: 'NoExecute',
    tolerationSeconds: 30,
  })),
];

/** Lets a restarted agent be scheduled on a single-node cluster whose node it has cordoned. */
const CORDON_TOLERATION = { key: CORDON_TAINT, operator: 'Exists', effect: 'NoSchedule' };

/** Meets the restricted pod security level. It sets no `runAsUser`, because OpenShift assigns one. */
export function buildAgentDeployment(
  image: string,
  pullSecrets: readonly string[],
  canUpgradeNodes: boolean,
): Manifest {
  const labels = { 'app.kubernetes.io/name': AGENT_NAME };
  const container = {
    name: 'agent',
    image,
    command: ['node', ...AGENT_V8_FLAGS, '/usr/local/bin/modfleet', 'agent'],
    resources: { requests: { cpu: '10m', memory: '96Mi' }, limits: { memory: '512Mi' } },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: AGENT_NAME, namespace: AGENT_NAMESPACE, labels },
    spec: {
      replicas: 1,
      revisionHistoryLimit: 1,
      // The old pod keeps reporting if the spoke cannot pull a new image.
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: AGENT_NAME,
          ...(pullSecrets.length > 0 && { imagePullSecrets: pullSecrets.map((name) => ({ name })) }),
          nodeSelector: { 'kubernetes.io/os': 'linux' },
          tolerations: canUpgradeNodes ? [...TOLERATIONS, CORDON_TOLERATION] : TOLERATIONS,
          securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
          containers: [container],
        },
      },
    },
  };
}
