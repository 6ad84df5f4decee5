import { createBlockedFinding, type Finding } from '../health/health.js';
import type { ModuleSpec } from '../model/module.js';
import { filterRecords, type Manifest } from '../model/object.js';
import { sanitizeText } from '../text.js';

/** An exclusive claim on a companion, or on a DRA driver's port or DeviceClass. Serialized in a work annotation. */
export interface ObjectClaim {
  /** For example `DaemonSet.apps drivers/exporter`. Omits the API version, because all versions refer to one object. */
  object: string;
  isDra?: true;
}

/** Accepts malformed `companions`, since a work can be edited externally. */
export function getObjectClaims(companions: readonly Manifest[]): ObjectClaim[] {
  return companions.map(({ apiVersion, kind, metadata }) => {
    const type = [sanitizeText(kind), ...sanitizeText(apiVersion).split('/').slice(0, -1)].join('.');
    return { object: `${type} ${sanitizeText(metadata?.namespace)}/${sanitizeText(metadata?.name)}` };
  });
}

const DEFAULT_DRA_PORT = 51515;

/** KMM allows one Module on a cluster for each health check port, even on different nodes, and for each DeviceClass. */
export function getDraClaims({ dra }: ModuleSpec): ObjectClaim[] {
  if (!dra) return [];
  const deviceClasses = filterRecords(dra.deviceClasses).map(({ name }) => `the DeviceClass ${sanitizeText(name)}`);
  const portName = `dra.healthCheckPort ${Number(dra.healthCheckPort ?? DEFAULT_DRA_PORT)}`;
  return [portName, ...deviceClasses].map((object) => ({ object, isDra: true }));
}

export function getObjectConflict(
  requestedClaim: ObjectClaim,
  heldClaim: ObjectClaim,
  holderModule: string,
): Finding | undefined {
  if (requestedClaim.object !== heldClaim.object) return undefined;
  if (heldClaim.isDra)
    return createBlockedFinding(
      'DraConflict',
      sanitizeText(`Module ${holderModule} already uses ${heldClaim.object}`),
      holderModule,
    );
  return createBlockedFinding(
    'CompanionConflict',
    sanitizeText(`Module ${holderModule} also delivers the companion ${heldClaim.object}`),
    holderModule,
  );
}
