import { parseQuantity } from '../model/quantity.js';
import {
  allowEmpty,
  checkBoolean,
  expectObject,
  expectOneKey,
  expectOneOf,
  expectString,
  type FieldCheck,
} from './checks.js';
import { checkDnsSubdomain, checkQuantity, createSyntaxCheck, isLabelKey } from './kubernetes.js';

/** Validation of a container's `env`, and of the references that a downwardAPI volume shares with it. */

const METADATA_PATHS = ['metadata.name', 'metadata.namespace', 'metadata.uid'];
const ENV_PATHS = [
  'spec.nodeName',
  'spec.host',
  'spec.serviceAccountName',
  'status.hostIP',
  'status.hostIPs',
  'status.podIP',
  'status.podIPs',
];

function isSubscriptPath(path: string): boolean {
  const [, mapName, key = ''] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(path) ?? [];
  return isLabelKey(mapName === 'annotations' ? key.toLowerCase() : key);
}

/** Accepts the pod's name, namespace, UID, one label or annotation, and `otherPaths`. */
export function expectFieldReference(otherPaths: readonly string[]): FieldCheck {
  const paths = [...METADATA_PATHS, ...otherPaths];
  return expectObject({
    'fieldPath!': createSyntaxCheck(
      (path) => paths.includes(path) || isSubscriptPath(path),
      `one of ${paths.join(', ')}, metadata.labels['KEY'] or metadata.annotations['KEY']`,
    ),
    apiVersion: allowEmpty(expectOneOf('v1')),
  });
}

const BYTE_DIVISORS = ['1', ...[...'kMGTPE'].map((unit) => `1${unit}`), ...[...'KMGTPE'].map((unit) => `1${unit}i`)];

export const checkResourceReference: FieldCheck = expectObject(
  {
    'resource!': createSyntaxCheck(
      (resource) => /^(?:limits|requests)\.(?:cpu|memory|ephemeral-storage|hugepages-.*)$/.test(resource),
      'a container resource such as limits.cpu or requests.memory',
    ),
    containerName: expectString(),
    divisor: checkQuantity,
  },
  (field) => {
    const divisor = parseQuantity(field.at('divisor').value);
    const choices = field.at('resource').text.endsWith('.cpu') ? ['1m', '1'] : BYTE_DIVISORS;
    if (divisor && !choices.some((choice) => parseQuantity(choice) === divisor))
      field.at('divisor').addError(`must be one of ${choices.join(', ')}`);
  },
);

const checkKeyReference = expectObject({
  'key!': createSyntaxCheck(
    (key) => /^(?!\.\.|\.$)[\w.-]{1,253}$/.test(key),
    'a data key: use 1 to 253 letters, digits, "-", "_" and "."',
  ),
  'name!': checkDnsSubdomain,
  optional: checkBoolean,
});

const SOURCE_SHAPE = {
  configMapKeyRef: checkKeyReference,
  secretKeyRef: checkKeyReference,
  fieldRef: expectFieldReference(ENV_PATHS),
  fileKeyRef: expectObject({
    'key!': expectString(),
    'path!': expectString(),
    'volumeName!': expectString(),
    optional: checkBoolean,
  }),
  resourceFieldRef: checkResourceReference,
};

export const checkEnvVar: FieldCheck = expectObject(
  {
    'name!': createSyntaxCheck((name) => /^[ -<>-~]+$/.test(name), 'a variable name: use printable ASCII, without "="'),
    value: expectString(),
    valueFrom: expectObject(SOURCE_SHAPE, expectOneKey(Object.keys(SOURCE_SHAPE))),
  },
  (field) => {
    if (field.at('value').isSet && field.at('valueFrom').isPresent)
      field.at('valueFrom').addError('cannot be set together with value');
  },
);
