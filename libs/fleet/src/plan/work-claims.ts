import { getHostVolumeClaims, type ModuleClaim } from '../claims/claims.js';
import { getDraClaims, getObjectClaims } from '../claims/object-claims.js';
import type { ModuleSpec } from '../model/module.js';
import { HOST_VOLUMES_ANNOTATION, RELEASING_ANNOTATION } from '../model/names.js';
import { isRecord, filterRecords, type Manifest } from '../model/object.js';
import type { HostVolume } from '../model/policy.js';
import { tryParseJson } from '../text.js';
import type { DesiredModule } from './desired-module.js';
import type { Revision } from './revision.js';
import type { WorkContent } from './work-content.js';
import type { WorkView } from './work-view.js';
import type { AnnotationEdits } from './desired-work.js';

/**
 * The host volume and companion claims of a work. They are recorded in its annotations, because it can outlive its
 * module and policy.
 */

export function getContentClaims(
  { module, companions }: WorkContent,
  accessModes: HostVolume[] | undefined,
): ModuleClaim[] {
  return getModuleClaims(module?.spec, companions, accessModes);
}

export function getModuleClaims(
  spec: ModuleSpec | undefined,
  companions: readonly Manifest[],
  accessModes: HostVolume[] | undefined,
): ModuleClaim[] {
  const specClaims = spec ? [...getHostVolumeClaims(spec, accessModes), ...getDraClaims(spec)] : [];
  return [...specClaims, ...getObjectClaims(companions)];
}

/**
 * Returns the work's claims under its recorded access modes and under the policy's current `accessModes`, and those that an
 * unapplied update releases. With `hasOutdatedNodes`, an earlier version's plugin still mounts its host volumes.
 */
export function getHeldClaims(
  { content, annotations, status }: WorkView,
  accessModes: HostVolume[] | undefined,
  hasOutdatedNodes = false,
): ModuleClaim[] {
  const recordedModes = annotations[HOST_VOLUMES_ANNOTATION];
  const releasingClaimsJson = status.isApplied && !hasOutdatedNodes ? undefined : annotations[RELEASING_ANNOTATION];
  return [
    ...(recordedModes === undefined
      ? []
      : readValidClaims(() => getContentClaims(content, JSON.parse(recordedModes) as HostVolume[]))),
    ...(recordedModes !== undefined && recordedModes === JSON.stringify(accessModes)
      ? []
      : readValidClaims(() => getContentClaims(content, accessModes))),
    ...readValidClaims(() => filterRecords(JSON.parse(releasingClaimsJson ?? '[]') as ModuleClaim[])).filter(
      (claim) => !status.isApplied || !('object' in claim),
    ),
  ];
}

/** Calls `readClaims` and discards malformed results and parse errors, because a work can be edited externally. */
function readValidClaims(readClaims: () => ModuleClaim[]): ModuleClaim[] {
  try {
    return readClaims().filter(
      (claim) => 'object' in claim || (claim.path.startsWith('/') && isRecord(claim.nodeSelector)),
    );
  } catch {
    return [];
  }
}

/** The policy cannot name a volume that the latest revision lacks, so an earlier `revision` keeps the mode that `work` records. */
export function getAccessModes(
  module: DesiredModule,
  revision: Revision,
  work: WorkView | undefined,
): HostVolume[] | undefined {
  const policyModes = module.policy?.hostVolumes;
  const recordedModes = work?.annotations[HOST_VOLUMES_ANNOTATION];
  if (recordedModes === undefined || !module.revision || revision.id === module.revision.id) return policyModes;
  const removedVolumes = listVolumes(revision).difference(listVolumes(module.revision));
  const retainedModes = filterRecords(tryParseJson(recordedModes) as HostVolume[]).filter(({ volume }) =>
    removedVolumes.has(volume),
  );
  return [...(policyModes ?? []), ...retainedModes];
}

const listVolumes = ({ moduleSpec }: Revision): Set<string> =>
  new Set(getHostVolumeClaims(moduleSpec, undefined).map(({ volume }) => volume));

export function buildAccessModesAnnotation(accessModes: HostVolume[] | undefined): AnnotationEdits {
  return { [HOST_VOLUMES_ANNOTATION]: accessModes?.length ? JSON.stringify(accessModes) : undefined };
}

const toJsonSet = (claims: readonly ModuleClaim[]): Set<string> =>
  new Set(claims.map((claim) => JSON.stringify(claim)));

/**
 * Records the claims in `heldClaims` but not in `desiredClaims`. They remain in effect until the spoke applies the update. DRA claims
 * are omitted: the spoke rejects their next holder until then, and the work agent retries.
 */
export function buildReleasingAnnotation(
  heldClaims: readonly ModuleClaim[],
  desiredClaims: readonly ModuleClaim[],
): AnnotationEdits {
  const releasedClaims = toJsonSet(heldClaims.filter((claim) => !('isDra' in claim))).difference(
    toJsonSet(desiredClaims),
  );
  return { [RELEASING_ANNOTATION]: releasedClaims.size > 0 ? `[${[...releasedClaims].join()}]` : undefined };
}

/** Two delivered modules can share a DRA claim, since KMM before 2.8 accepts that. Neither blocks the other. */
export function omitHeldDraClaims(claims: ModuleClaim[], work: WorkView | undefined): ModuleClaim[] {
  const spec = work?.content.module?.spec;
  if (!spec?.dra) return claims;
  const heldClaims = toJsonSet(getDraClaims(spec));
  return claims.filter((claim) => !heldClaims.has(JSON.stringify(claim)));
}
