import {
  type FieldCheck,
  checkBoolean,
  checkNonEmpty,
  expectInteger,
  expectArray,
  expectObject,
  expectOneKey,
  expectOneOf,
  expectLooseObject,
  allowEmpty,
  type ObjectShape,
  expectString,
} from './checks.js';
import { checkResourceReference, expectFieldReference } from './env.js';
import { quoteText, type Field } from './field.js';
import { checkDnsLabel, checkNonNegativeQuantity, checkRelativePath, createSyntaxCheck } from './kubernetes.js';

/** The required fields of the volume sources that driver pods rarely use. Their other fields are not validated. */
const OTHER_SOURCES = {
  awsElasticBlockStore: ['volumeID'],
  azureDisk: ['diskName', 'diskURI'],
  azureFile: ['secretName', 'shareName'],
  cephfs: ['monitors'],
  cinder: ['volumeID'],
  csi: ['driver'],
  ephemeral: ['volumeClaimTemplate'],
  fc: [],
  flexVolume: ['driver'],
  flocker: [],
  gcePersistentDisk: ['pdName'],
  gitRepo: ['repository'],
  glusterfs: ['endpoints', 'path'],
  image: [],
  iscsi: ['iqn', 'lun', 'targetPortal'],
  photonPersistentDisk: ['pdID'],
  portworxVolume: ['volumeID'],
  quobyte: ['registry', 'volume'],
  rbd: ['image', 'monitors'],
  scaleIO: ['gateway', 'secretRef', 'system'],
  storageos: [],
  vsphereVolume: ['volumePath'],
};

const requireKeys = (keys: string[]): FieldCheck =>
  expectLooseObject(Object.fromEntries(keys.map((key) => [`${key}!`, checkNonEmpty])));

const checkName = expectString(checkNonEmpty);
const checkFileMode = expectInteger(0, 0o777);
const checkFilePath = expectString(checkNonEmpty, checkRelativePath, (field) => {
  if (/^\.\.[^/]/.test(field.text)) field.addError('must not start with ".."');
});

const KEY_FILES_SHAPE: ObjectShape = {
  items: expectArray(expectObject({ 'key!': checkName, 'path!': checkFilePath, mode: checkFileMode })),
  optional: checkBoolean,
};

const checkDownwardApiFiles = expectArray(
  expectObject(
    {
      'path!': checkFilePath,
      mode: checkFileMode,
      fieldRef: expectFieldReference(['metadata.labels', 'metadata.annotations']),
      resourceFieldRef: expectLooseObject({ 'containerName!': checkName }, checkResourceReference),
    },
    expectOneKey(['fieldRef', 'resourceFieldRef']),
  ),
);

const PROJECTION_SHAPE: ObjectShape = {
  configMap: expectObject({ ...KEY_FILES_SHAPE, 'name!': checkName }),
  secret: expectObject({ ...KEY_FILES_SHAPE, 'name!': checkName }),
  downwardAPI: expectObject({ items: checkDownwardApiFiles }),
  serviceAccountToken: expectObject({
    'path!': checkFilePath,
    audience: expectString(),
    expirationSeconds: expectInteger(600, 2 ** 32),
  }),
  clusterTrustBundle: requireKeys(['path']),
  podCertificate: requireKeys(['keyType', 'signerName']),
};

const checkHostPathType = expectOneOf(
  'DirectoryOrCreate',
  'Directory',
  'FileOrCreate',
  'File',
  'Socket',
  'CharDevice',
  'BlockDevice',
);

const SOURCE_SHAPE: ObjectShape = {
  hostPath: expectObject({ 'path!': expectString(), type: allowEmpty(checkHostPathType) }),
  emptyDir: expectObject({ medium: expectString(), sizeLimit: checkNonNegativeQuantity }),
  configMap: expectObject({ ...KEY_FILES_SHAPE, defaultMode: checkFileMode, 'name!': checkName }),
  secret: expectObject({ ...KEY_FILES_SHAPE, defaultMode: checkFileMode, 'secretName!': checkName }),
  downwardAPI: expectObject({ items: checkDownwardApiFiles, defaultMode: checkFileMode }),
  projected: expectObject({
    sources: expectArray(
      expectObject(PROJECTION_SHAPE, expectOneKey(Object.keys(PROJECTION_SHAPE), { isOptional: true })),
    ),
    defaultMode: checkFileMode,
  }),
  persistentVolumeClaim: expectObject({ 'claimName!': checkName, readOnly: checkBoolean }),
  nfs: expectObject({
    'server!': checkName,
    'path!': createSyntaxCheck((path) => path.startsWith('/'), 'an absolute path'),
    readOnly: checkBoolean,
  }),
  ...Object.fromEntries(Object.entries(OTHER_SOURCES).map(([source, keys]) => [source, requireKeys(keys)])),
};

/** A volume with no source is an emptyDir. */
export const checkVolume: FieldCheck = expectObject(
  { 'name!': checkDnsLabel, ...SOURCE_SHAPE },
  expectOneKey(Object.keys(SOURCE_SHAPE), { isOptional: true }),
);

export const checkVolumeMount: FieldCheck = expectObject(
  {
    'name!': checkName,
    'mountPath!': checkName,
    readOnly: checkBoolean,
    recursiveReadOnly: expectOneOf('Disabled', 'IfPossible', 'Enabled'),
    mountPropagation: expectOneOf('None', 'HostToContainer', 'Bidirectional'),
    subPath: checkRelativePath,
    subPathExpr: checkRelativePath,
  },
  checkMountOptions,
);

function checkMountOptions(mount: Field): void {
  if (mount.at('subPath').isSet && mount.at('subPathExpr').isSet)
    mount.at('subPathExpr').addError('cannot be set together with subPath');
  const isRecursive = ['IfPossible', 'Enabled'].includes(mount.at('recursiveReadOnly').text);
  const hasPropagation = !['', 'None'].includes(mount.at('mountPropagation').text);
  if (isRecursive && (hasPropagation || mount.at('readOnly').value !== true))
    mount.at('recursiveReadOnly').addError('needs readOnly: true, and no mountPropagation');
}

/** Checks that each mount of `containers` refers to one of `volumeNames`. */
export function checkMountedVolumes(containers: Field[], volumeNames: ReadonlySet<string>): void {
  for (const mount of containers.flatMap((container) => container.at('volumeMounts').items)) {
    const name = mount.at('name');
    if (name.text && !volumeNames.has(name.text)) name.addError(`no volume is named ${quoteText(name.text)}`);
  }
}
