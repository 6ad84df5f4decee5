import { decideDeletion } from './deletion.js';

const MODULE_KIND = 'ManagedClusterModule';
const CRD_KIND = 'CustomResourceDefinition';
const MODULE_CRD_METADATA = { name: 'managedclustermodules.hub.kmm.sigs.x-k8s.io' };
const TERMINATING_METADATA = { deletionTimestamp: '2026-01-01T00:00:00Z' };
const buildApprovalMetadata = (value) => ({ annotations: { 'modfleet.io/approve-deletion': value } });

test.each([
  [false, MODULE_KIND, {}, undefined],
  [false, MODULE_KIND, buildApprovalMetadata('false'), {}],
  [true, MODULE_KIND, buildApprovalMetadata('true'), {}],
  [true, MODULE_KIND, {}, { propagationPolicy: 'Orphan' }],
  [true, MODULE_KIND, {}, { orphanDependents: true }],
  [true, MODULE_KIND, TERMINATING_METADATA, {}],
  [false, MODULE_KIND, { ...TERMINATING_METADATA, finalizers: ['orphan'] }, { propagationPolicy: 'Background' }],
  [false, CRD_KIND, MODULE_CRD_METADATA, { propagationPolicy: 'Orphan' }],
  [true, CRD_KIND, { ...MODULE_CRD_METADATA, ...buildApprovalMetadata('true') }, {}],
  [true, CRD_KIND, { name: 'widgets.example.com' }, {}],
])('a deletion is allowed (%s) for a %s with metadata %j and options %j', (isAllowed, kind, metadata, options) => {
  const oldObject = { metadata: { name: 'gpu', ...metadata } };
  const { denial } = decideDeletion({ uid: 'u', kind: { kind }, oldObject, options });
  expect(denial).toEqual(isAllowed ? undefined : expect.stringContaining('modfleet.io/approve-deletion=true'));
});
