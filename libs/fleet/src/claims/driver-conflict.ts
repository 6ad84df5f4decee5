import { createBlockedFinding, type Finding } from '../health/health.js';
import { hasLabels } from '../model/label-selector.js';
import { getDriverName } from '../model/driver-name.js';
import type { WorkContent } from '../plan/work-content.js';
import { sanitizeText } from '../text.js';

/**
 * A kernel holds one copy of a driver. KMM records a second Module of it as loaded although `modprobe` did nothing, and
 * does not load it again when the first Module's removal unloads it. The hub does not know the nodes' labels, so only
 * selectors of which one includes the other conflict.
 */
export function findDriverConflict(
  content: WorkContent,
  otherModule: string,
  otherContent: WorkContent,
): Finding | undefined {
  const [spec, otherSpec] = [content.module?.spec, otherContent.module?.spec];
  const driverName = getDriverName(spec);
  if (!driverName || driverName !== getDriverName(otherSpec)) return undefined;
  const [selector, otherSelector] = [spec?.selector ?? {}, otherSpec?.selector ?? {}];
  const sharesNodes = hasLabels(selector, otherSelector) || hasLabels(otherSelector, selector);
  const sharesKernel =
    otherContent.isCreateOnly || content.images.keys().some((kernel) => otherContent.images.has(kernel));
  if (!sharesNodes || !sharesKernel) return undefined;
  const message = `Module ${otherModule} already loads the kernel module ${driverName} on the same nodes`;
  return createBlockedFinding('DriverConflict', sanitizeText(message), otherModule);
}
