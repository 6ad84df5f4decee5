import type { VolumeMount } from '../model/module.js';
import { KMM_PODS, type PluginName } from '../secrets/kmm-pods.js';
import {
  expectMaxItems,
  type FieldCheck,
  expectUniqueItems,
  checkBoolean,
  expectArray,
  allowEmpty,
  checkNonEmpty,
  expectObject,
  expectLooseObject,
  type ObjectShape,
  expectString,
} from './checks.js';
import { type Field, quoteText } from './field.js';
import { checkEnvVar } from './env.js';
import { checkDnsSubdomain } from './kubernetes.js';
import { checkPullPolicy, warnOnOddCpuCount } from './pod.js';
import { checkPortNumber, checkProbe } from './probe.js';
import { checkResources } from './resources.js';
import { checkSecurityContext } from './security-context.js';
import { checkMountedVolumes, checkVolume, checkVolumeMount } from './volume.js';

/**
 * KMM's webhook accepts a plugin whose DaemonSet the API server rejects, and then freezes the Module's status. So these
 * checks include the API server's rules for a pod template.
 */

const expectContainer = (checkContainerProbe: FieldCheck): FieldCheck =>
  expectObject(
    {
      'image!': expectString(checkNonEmpty),
      imagePullPolicy: checkPullPolicy,
      command: expectArray(expectString()),
      args: expectArray(expectString()),
      env: expectArray(checkEnvVar),
      resources: checkResources,
      volumeMounts: expectArray(checkVolumeMount, expectUniqueItems('mountPath')),
      securityContext: checkSecurityContext,
      startupProbe: checkContainerProbe,
      livenessProbe: checkContainerProbe,
    },
    checkBidirectionalMounts,
  );

/** KMM makes a container privileged if it has no `securityContext`. */
function checkBidirectionalMounts(container: Field): void {
  const securityContext = container.at('securityContext');
  if (!securityContext.isPresent || securityContext.at('privileged').value === true) return;
  for (const propagation of container.at('volumeMounts').items.map((mount) => mount.at('mountPropagation')))
    if (propagation.text === 'Bidirectional')
      propagation.addError('can be Bidirectional only in a privileged container');
}

const PLUGIN_SHAPE: ObjectShape = {
  'container!': expectContainer(checkProbe),
  initContainer: expectContainer((probe) => probe.addError('is not supported in an init container')),
  volumes: expectArray(checkVolume, expectUniqueItems('name')),
  serviceAccountName: allowEmpty(checkDnsSubdomain),
  automountServiceAccountToken: checkBoolean,
};

const createPodCheck =
  (plugin: PluginName): FieldCheck =>
  (field) => {
    const containers = [field.at('container'), field.at('initContainer')].filter(({ isPresent }) => isPresent);
    const declaredVolumes = field.at('volumes').items.map((item) => item.at('name').text);
    checkMountedVolumes(containers, new Set([...declaredVolumes, ...KMM_PODS[plugin].mounts.map(({ name }) => name)]));
    checkKmmConflicts(field, plugin);
    warnOnOddCpuCount(containers);
  };

function checkKmmConflicts(field: Field, plugin: PluginName): void {
  const checkReservedValues = (listField: Field, key: keyof VolumeMount): void => {
    for (const entry of listField.items.map((item) => item.at(key))) {
      if (KMM_PODS[plugin].mounts.some((mount) => mount[key] === entry.text))
        entry.addError(`KMM adds ${quoteText(entry.text)} itself, so the spoke would reject the DaemonSet`);
    }
  };
  checkReservedValues(field.at('volumes'), 'name');
  checkReservedValues(field.at('container', 'volumeMounts'), 'mountPath');
}

const checkDeviceClass = expectObject({
  'name!': checkDnsSubdomain,
  selectors: expectArray(expectObject({ cel: expectObject({ 'expression!': expectString() }) }), expectMaxItems(32)),
  config: expectArray(
    expectObject({ opaque: expectObject({ 'driver!': expectString(), 'parameters!': expectLooseObject({}) }) }),
    expectMaxItems(32),
  ),
});

export const checkDevicePlugin: FieldCheck = expectObject(PLUGIN_SHAPE, createPodCheck('devicePlugin'));

export const checkDra: FieldCheck = expectObject(
  {
    ...PLUGIN_SHAPE,
    'driverName!': checkDnsSubdomain,
    healthCheckPort: checkPortNumber,
    deviceClasses: expectArray(checkDeviceClass, expectUniqueItems('name')),
  },
  createPodCheck('dra'),
);
