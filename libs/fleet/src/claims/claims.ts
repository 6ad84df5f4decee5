import { createBlockedFinding, type Finding } from '../health/health.js';
import { canMatchSameObject } from '../model/label-selector.js';
import type { ModuleSpec, PluginSpec } from '../model/module.js';
import type { Labels } from '../model/object.js';
import type { AccessMode, HostVolume } from '../model/policy.js';
import { sanitizeText } from '../text.js';
import { cleanPath, isWithinDirectory } from '../validation/path.js';
import { getObjectConflict, type ObjectClaim } from './object-claims.js';

export type ModuleClaim = HostVolumeClaim | ObjectClaim;

/** A module's claim on one host path, on each node that `nodeSelector` matches. Serialized in a work annotation. */
export interface HostVolumeClaim {
  volume: string;
  /** Normalized, so that equivalent paths compare equal. */
  path: string;
  readOnly: boolean;
  mode: AccessMode;
  nodeSelector: Labels;
}

/**
 * Returns one claim for each hostPath volume of `moduleSpec`. A volume that is not in `hostVolumes` is multi-writer.
 */
export function getHostVolumeClaims(
  moduleSpec: ModuleSpec,
  hostVolumes: readonly HostVolume[] | undefined,
): HostVolumeClaim[] {
  const plugin = moduleSpec.devicePlugin ?? moduleSpec.dra;
  return (plugin?.volumes ?? []).flatMap(({ name, hostPath }) => {
    if (!hostPath) return [];
    return {
      volume: name,
      path: resolveHostPath(hostPath.path),
      readOnly: isMountedReadOnly(plugin!, name),
      mode: hostVolumes?.find(({ volume }) => volume === name)?.accessMode ?? 'single-node-multi-writer',
      nodeSelector: moduleSpec.selector ?? {},
    };
  });
}

/** On a node, `/var/run` is a symbolic link to `/run`. */
const resolveHostPath = (path: string): string => cleanPath(path).replace(/^\/var\/run(?=\/|$)/, '/run');

function isMountedReadOnly({ container, initContainer }: PluginSpec, volume: string): boolean {
  const mounts = [container, initContainer].flatMap((podContainer) => podContainer?.volumeMounts ?? []);
  return mounts.every(({ name, readOnly }) => name !== volume || readOnly === true);
}

/** Returns an error message if the claim's `mode` is incompatible with its `readOnly` value. */
export function getAccessModeError({ volume, mode, readOnly }: HostVolumeClaim): string | undefined {
  if (mode === 'single-node-reader-only' && !readOnly) {
    return `${mode} forbids writing, but volume ${volume} is mounted read-write: set readOnly on each of its mounts`;
  }
  if (mode === 'single-node-writer' && readOnly) {
    return `${mode} is for writing, but no mount of volume ${volume} is read-write: use single-node-reader-only`;
  }
  return undefined;
}

/** Returns a finding for the first of `claims` that conflicts with a claim of `otherModule`. */
export function findConflict(
  claims: readonly ModuleClaim[],
  otherModule: { module: string; claims: readonly ModuleClaim[] },
): Finding | undefined {
  for (const requestedClaim of claims) {
    for (const heldClaim of otherModule.claims) {
      const conflict = getConflict(requestedClaim, heldClaim, otherModule.module);
      if (conflict) return conflict;
    }
  }
  return undefined;
}

function getConflict(requestedClaim: ModuleClaim, heldClaim: ModuleClaim, holderModule: string): Finding | undefined {
  if ('object' in requestedClaim)
    return 'object' in heldClaim ? getObjectConflict(requestedClaim, heldClaim, holderModule) : undefined;
  if (
    'object' in heldClaim ||
    !(excludesClaim(requestedClaim, heldClaim) || excludesClaim(heldClaim, requestedClaim)) ||
    !hasClaimOverlap(requestedClaim, heldClaim)
  )
    return undefined;
  const message = `Module ${holderModule} holds ${formatClaim(heldClaim)}, so volume ${requestedClaim.volume} cannot claim ${formatClaim(requestedClaim)}`;
  return createBlockedFinding('HostVolumeConflict', sanitizeText(message), holderModule);
}

export const isExclusive = (claim: ModuleClaim): boolean =>
  'object' in claim || claim.mode === 'single-node-single-writer';

const excludesClaim = (claim: HostVolumeClaim, otherClaim: HostVolumeClaim): boolean =>
  isExclusive(claim) && !otherClaim.readOnly;

export const hasPathOverlap = (path: string, otherPath: string): boolean =>
  isWithinDirectory(path, otherPath) || isWithinDirectory(otherPath, path);

function hasClaimOverlap(claim: HostVolumeClaim, otherClaim: HostVolumeClaim): boolean {
  return hasPathOverlap(claim.path, otherClaim.path) && canMatchSameObject(claim.nodeSelector, otherClaim.nodeSelector);
}

function formatClaim({ path, mode, readOnly }: HostVolumeClaim): string {
  return `${path} (${mode}, ${readOnly ? 'read-only' : 'read-write'})`;
}
