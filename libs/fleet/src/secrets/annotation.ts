import { ServiceError } from '../service-error.js';
import { formatList, tryParseJson } from '../text.js';
import {
  expectMaxItems,
  expectStrictObject,
  expectArray,
  checkNonEmpty,
  expectString,
  validateDocument,
} from '../validation/checks.js';
import { formatIssue, quoteText } from '../validation/field.js';
import { checkDnsLabel, checkDnsSubdomain } from '../validation/kubernetes.js';
import { VALIDATION_LIMITS } from '../validation/limits.js';
import { cleanPath } from '../validation/path.js';

export interface SecretInjection {
  secretName: string;
  path: string;
  /** The names of the containers that mount the Secret. Defaults to all containers. */
  containers?: string[];
}

const checkMountPath = expectString((field) => {
  if (/^\/[^:\p{Cc}]{1,4095}$/u.test(field.text) && cleanPath(field.text) !== '/') return;
  field.addError(`${quoteText(field.text)} must be an absolute path below "/", with no colon`);
});

const checkInjections = expectArray(
  expectStrictObject({
    'secretName!': checkDnsSubdomain,
    'path!': checkMountPath,
    containers: expectArray(checkDnsLabel, checkNonEmpty, expectMaxItems(VALIDATION_LIMITS.injections)),
  }),
  expectMaxItems(VALIDATION_LIMITS.injections),
);

/** Parses the value of the inject-secret annotation. Throws a `ServiceError` if it is invalid. */
export function parseInjections(annotation: string): SecretInjection[] {
  const value = tryParseJson(annotation);
  if (value === undefined)
    throw new ServiceError(
      'invalid',
      'is not JSON: write a list such as [{"secretName": "licence", "path": "/etc/licence"}]',
    );
  const { errors } = validateDocument(value, checkInjections);
  if (errors.length > 0) throw new ServiceError('invalid', formatList(errors.map(formatIssue), 5));
  return (value as SecretInjection[]).map((injection) => ({ ...injection, path: cleanPath(injection.path) }));
}

/** Returns a message for each container name in `injections` that is not in `containerNames`. */
export function describeUnknownContainers(
  injections: readonly SecretInjection[],
  containerNames: readonly string[],
): string[] {
  const unknownNames = new Set(injections.flatMap(({ containers }) => containers ?? [])).difference(
    new Set(containerNames),
  );
  return [...unknownNames].map(
    (name) => `no container is named ${quoteText(name)} (there are: ${formatList(containerNames, 10)})`,
  );
}
