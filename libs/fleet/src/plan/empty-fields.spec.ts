import { applyEdits } from '#test/field-edits.js';
import { createDriverModule, EL9 } from '#test/fleet.js';
import { Revision } from './revision.js';
import { parseWorkContent } from './work-content.js';

const LOADER_PATH = 'moduleLoader.container';
const CONTAINER_PATH = 'devicePlugin.container';
const VOLUME_PATH = 'devicePlugin.volumes.0';

function createRevision(edits) {
  const module = createDriverModule({}, { devicePlugin: { container: { image: 'p:1' }, volumes: [{ name: 'v' }] } });
  module.spec.moduleSpec = applyEdits(module.spec.moduleSpec, edits);
  return Revision.fromModule(module);
}

const getManifestsHash = (edits) => createRevision(edits).renderForKernels([EL9]).content.manifestsHash;

test.each([
  [`${CONTAINER_PATH}.securityContext`, {}, {}],
  [`${CONTAINER_PATH}.securityContext`, { capabilities: { add: [] } }, {}],
  ['devicePlugin.initContainer.securityContext', {}, { 'devicePlugin.initContainer.image': 'i:1' }],
  [`${CONTAINER_PATH}.livenessProbe`, {}, {}],
  [`${LOADER_PATH}.modprobe.args`, {}, {}],
  [`${LOADER_PATH}.modprobe.rawArgs`, {}, {}],
  [`${LOADER_PATH}.modprobe.dirName`, '', {}],
  [`${VOLUME_PATH}.projected`, { sources: [] }, {}],
  [`${VOLUME_PATH}.ephemeral.volumeClaimTemplate.spec.storageClassName`, '', { [`${VOLUME_PATH}.ephemeral`]: {} }],
])('%s: %j differs from an absent value', (path, value, baseEdits) => {
  const edits = { ...baseEdits, [path]: value };
  expect(createRevision(edits).id).not.toBe(createRevision(baseEdits).id);
  expect(getManifestsHash(edits)).not.toBe(getManifestsHash(baseEdits));
  expect(createRevision(edits).version1Id).toBe(createRevision(baseEdits).version1Id);
});

test.each([
  [`${CONTAINER_PATH}.resources`, {}],
  [`${CONTAINER_PATH}.args`, []],
  [`${CONTAINER_PATH}.securityContext`, null],
  [`${VOLUME_PATH}.emptyDir`, {}],
  [`${LOADER_PATH}.registryTLS`, {}],
  [`${LOADER_PATH}.kernelMappings.0.registryTLS`, { insecure: false }],
])('%s: %j equals an absent value', (path, value) => {
  expect(createRevision({ [path]: value }).id).toBe(createRevision({}).id);
});

test("a mapping's empty registryTLS overrides the container's", () => {
  const insecureEdits = { [`${LOADER_PATH}.registryTLS`]: { insecure: true } };
  const overrideEdits = { ...insecureEdits, [`${LOADER_PATH}.kernelMappings.0.registryTLS`]: {} };
  expect(createRevision(overrideEdits).id).not.toBe(createRevision(insecureEdits).id);
});

test("KMM-Hub's work with an empty securityContext equals only the rendering that has one", () => {
  const edits = { [`${CONTAINER_PATH}.securityContext`]: {} };
  const kmmHubSpec = applyEdits(createRevision(edits).renderForKernels([EL9]).buildSpec(), {
    'workload.manifests.0.metadata.annotations': undefined,
    'workload.manifests.0.status': {},
  });
  expect(parseWorkContent(kmmHubSpec).manifestsHash).toBe(getManifestsHash(edits));
  expect(parseWorkContent(kmmHubSpec).manifestsHash).not.toBe(getManifestsHash({}));
});
