import { DEFAULT_RULES } from '#fleet/validation/report.js';
import { buildModule } from '#simulator/objects.js';
import { decideValidation } from './validate.js';

const EMPTY_FLEET = {
  getModule: () => undefined,
  getPolicy: () => undefined,
  getDeliveredModule: () => undefined,
  getKernelCounts: () => new Map(),
};

const validateRequest = (fields: object, fleetOverrides = {}) =>
  decideValidation(
    { uid: 'u', kind: { kind: 'ManagedClusterModule' }, ...fields },
    { rules: DEFAULT_RULES, fleet: { ...EMPTY_FLEET, ...fleetOverrides } },
  );

test.each([
  [
    true,
    ['spec.moduleSpec.dra: this edit cannot be rolled back, because dra cannot be removed from an existing module'],
  ],
  [false, []],
])(
  'adding dra warns that it cannot be rolled back if the module is delivered (%s)',
  (isDelivered, expectedWarnings) => {
    const oldObject = buildModule('gpu');
    const dra = { driverName: 'gpu.example.com', container: { image: 'registry.example.com/dra:v1' } };
    const deliveredModule = { metadata: { namespace: 'drivers' }, spec: oldObject.spec.moduleSpec };
    const { denial, warnings } = validateRequest(
      { operation: 'UPDATE', oldObject, object: buildModule('gpu', { moduleSpec: { dra } }) },
      { getDeliveredModule: () => (isDelivered ? deliveredModule : undefined) },
    );
    expect(denial).toBeUndefined();
    expect(warnings.filter((warning) => warning.includes('rolled back'))).toEqual(expectedWarnings);
  },
);
