import { cleanPath, isWithinDirectory } from './path.js';
import { parseQuantity } from '../model/quantity.js';
import { type FieldCheck, expectInteger, expectObject, expectOneOf, allowEmpty } from './checks.js';
import { type Field, quoteText } from './field.js';
import { checkLabelKey, checkLabelValue, checkNoParentSegment } from './kubernetes.js';
import type { ValidationRules } from './report.js';

/** Validation shared by plugin pods and companion pods. */

export function checkHostPaths(volumes: Field, { hostPaths }: ValidationRules): void {
  for (const path of volumes.items.map((volume) => volume.at('hostPath', 'path'))) {
    if (typeof path.value !== 'string') continue;
    const normalizedPath = cleanPath(path.text);
    if (hostPaths.some((allowedPath) => isWithinDirectory(normalizedPath, cleanPath(allowedPath))))
      checkNoParentSegment(path);
    else path.addError(`${quoteText(path.text)} is outside the allowed host paths (${hostPaths.join(', ') || 'none'})`);
  }
}

/** `containers` must be all the containers of one pod, including init containers. */
export function warnOnOddCpuCount(containers: Field[]): void {
  const resources = containers.map((container) => container.at('resources'));
  if (!resources.every((field) => isGuaranteed(field, 'cpu') && isGuaranteed(field, 'memory'))) return;
  for (const cpu of resources.map((field) => field.at('limits', 'cpu'))) {
    const cpuCount = parseQuantity(cpu.value)!;
    if (cpuCount % 2 !== 1) continue;
    cpu.addWarning(
      `a Guaranteed pod with an odd CPU count (${cpuCount}) is rejected with SMTAlignmentError by nodes that allocate ` +
        'whole cores (full-pcpus-only): request an even count, or a fraction',
    );
  }
}

function isGuaranteed(resources: Field, name: string): boolean {
  const limit = parseQuantity(resources.at('limits', name).value) ?? 0;
  const request = resources.at('requests', name);
  return limit > 0 && (!request.isPresent || parseQuantity(request.value) === limit);
}

export const checkPullPolicy: FieldCheck = allowEmpty(expectOneOf('Always', 'IfNotPresent', 'Never'));

export const checkToleration: FieldCheck = expectObject(
  {
    key: allowEmpty(checkLabelKey),
    operator: allowEmpty(expectOneOf('Equal', 'Exists')),
    value: checkLabelValue,
    effect: allowEmpty(expectOneOf('NoSchedule', 'PreferNoSchedule', 'NoExecute')),
    tolerationSeconds: expectInteger(),
  },
  (field) => {
    const isExistsOperator = field.at('operator').text === 'Exists';
    if (!isExistsOperator && !field.at('key').isSet)
      field.at('operator').addError('must be Exists when there is no key');
    if (isExistsOperator && field.at('value').isSet)
      field.at('value').addError('must be empty when the operator is Exists');
    if (field.at('tolerationSeconds').isPresent && field.at('effect').text !== 'NoExecute') {
      field.at('effect').addError('must be NoExecute when tolerationSeconds is set');
    }
  },
);
