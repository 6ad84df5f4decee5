import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import {
  CLUSTERS,
  IMAGE_CONFIGS,
  type ResourceKind,
  MODULES,
  NODE_CONFIGS,
  PLACEMENT_DECISIONS,
  SPOKE_MODULES,
  WORKS,
} from '#fleet/model/names.js';
import type { KubeApi } from '#kube/client/api.js';
import { type Crd, CRDS, buildSchemalessCrd } from '#kube/client/crd.js';
import { findExternalFixture, REPOSITORY_ROOT } from './repository.js';
import { waitUntil } from './wait-until.js';

export const UPSTREAM_KINDS = [MODULES, CLUSTERS, WORKS, PLACEMENT_DECISIONS, IMAGE_CONFIGS, SPOKE_MODULES];

export function defineKind(apiVersion: string, kind: string): ResourceKind {
  const [group = '', version = ''] = apiVersion.split('/');
  return { apiVersion, group, version, kind, plural: `${kind.toLowerCase()}s` };
}

/** Returns the directory of KMM's and OCM's CRDs, or undefined if the tests use schemaless CRDs. */
function findUpstreamCrdDirectory(): string | undefined {
  return (
    process.env.MODFLEET_TEST_CRDS || (process.env.CI === 'true' ? findExternalFixture('upstream-crds') : undefined)
  );
}

export function getCrd(kind: ResourceKind): Crd {
  const directory = findUpstreamCrdDirectory();
  if (directory) return readCrd(join(directory, `${kind.plural}.yaml`));
  return buildSchemalessCrd(kind, [MODULES.kind, CLUSTERS.kind].includes(kind.kind) ? 'Cluster' : 'Namespaced');
}

/** Returns schemaless CRDs for a spoke, because the directory of upstream CRDs need not have NodeModulesConfig. */
export function buildSpokeCrds(): Crd[] {
  return [
    buildSchemalessCrd(SPOKE_MODULES, 'Namespaced'),
    buildSchemalessCrd(IMAGE_CONFIGS, 'Namespaced'),
    buildSchemalessCrd(NODE_CONFIGS, 'Cluster'),
  ];
}

export function readChartCrds(): Crd[] {
  const directory = join(REPOSITORY_ROOT, 'charts', 'modfleet', 'crds');
  return readdirSync(directory).map((file) => readCrd(join(directory, file)));
}

/** Resolves once the type is served. */
export async function installCrd(api: KubeApi, crd: Crd): Promise<void> {
  const { name } = (await api.create(CRDS, crd)).metadata;
  await waitUntil(async () => {
    const conditions = (await api.get<Crd>(CRDS, { name }))?.status?.conditions;
    if (!conditions?.some(({ type, status }) => type === 'Established' && status === 'True')) {
      throw new Error(`The CRD ${name} is not established`);
    }
  });
}

function readCrd(file: string): Crd {
  return load(readFileSync(file, 'utf8')) as Crd;
}
