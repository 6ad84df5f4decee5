import { parseQuantity } from '../model/quantity.js';
import { acceptAnyValue, expectArray, expectObject, expectRecord, type FieldCheck } from './checks.js';
import type { Field } from './field.js';
import { checkNonNegativeQuantity, isLabelKey } from './kubernetes.js';

const HUGE_PAGES_PREFIX = 'hugepages-';

const isHugePages = (name: string): boolean => name.startsWith(HUGE_PAGES_PREFIX);
const isExtendedResource = (name: string): boolean => name.includes('/') && !name.includes('kubernetes.io/');

function isResourceName(name: string): boolean {
  if (!isLabelKey(name)) return false;
  if (isExtendedResource(name)) return !name.startsWith('requests.');
  return name.includes('/') || isHugePages(name) || ['cpu', 'memory', 'ephemeral-storage'].includes(name);
}

function checkResource(field: Field, name: string): void {
  if (!isResourceName(name))
    return field.addError(
      'is not cpu, memory, ephemeral-storage, hugepages-SIZE or a resource such as example.com/gpu',
    );
  // KMM's CRDs accept only an integer or a string, although a Pod accepts `cpu: 0.5`.
  if (typeof field.value === 'number' && !Number.isInteger(field.value))
    return field.addError(`must be an integer or a string: write "${field.value}"`);
  checkNonNegativeQuantity(field);
  const quantity = parseQuantity(field.value) ?? 0;
  if (isExtendedResource(name) && !Number.isInteger(quantity)) field.addError('must be an integer');
  if (isHugePages(name) && quantity % (parseQuantity(name.slice(HUGE_PAGES_PREFIX.length)) ?? NaN) !== 0)
    field.addError('must be a multiple of the page size');
}

const checkResourceList = expectRecord(acceptAnyValue, (listField) => {
  for (const name of listField.keys) checkResource(listField.at(name), name);
});

function checkRequestsAgainstLimits(resources: Field): void {
  for (const name of resources.at('requests').keys) {
    const [request, limit] = [resources.at('requests', name), resources.at('limits', name)];
    const [requestValue = 0, limitValue = Infinity] = [parseQuantity(request.value), parseQuantity(limit.value)];
    if (isExtendedResource(name) || isHugePages(name)) {
      if (requestValue !== limitValue) request.addError('needs an equal limit, since it cannot be overcommitted');
    } else if (requestValue > limitValue) request.addError(`must not exceed its limit, ${limit.text || limitValue}`);
  }
}

function checkHugePages(resources: Field): void {
  const names = [...resources.at('limits').keys, ...resources.at('requests').keys];
  if (names.some(isHugePages) && !names.includes('cpu') && !names.includes('memory'))
    resources.addError('needs cpu or memory, since it has huge pages');
}

/** Checks the `resources` of a plugin container. */
export const checkResources: FieldCheck = expectObject(
  {
    limits: checkResourceList,
    requests: checkResourceList,
    claims: expectArray((claim) => claim.addError("is not supported, since KMM's pod has no resourceClaims")),
  },
  checkRequestsAgainstLimits,
  checkHugePages,
);
