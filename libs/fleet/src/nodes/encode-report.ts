import { DEPARTURE_RETENTION_MS } from './departures.js';
import {
  isHealthyState,
  MAX_REPORT_BYTES,
  REPORT_VERSION,
  sumCounts,
  type DepartureGroup,
  type ModuleReport,
  type NodeCause,
  type NodeGroup,
  type SpokeReport,
} from './report.js';

interface DetailLevel {
  maxHealthyNames: number;
  maxOtherNames: number;
  maxGroups: number;
}

/** From most to least detailed. No level changes the number of nodes in any state. */
const DETAIL_LEVELS: DetailLevel[] = [
  ...[Infinity, 200, 50, 0].map((maxHealthyNames) => ({
    maxHealthyNames,
    maxOtherNames: Infinity,
    maxGroups: Infinity,
  })),
  ...[200, 50, 3].map((maxOtherNames) => ({ maxHealthyNames: 0, maxOtherNames, maxGroups: Infinity })),
  ...[30, 5, 0].map((maxGroups) => ({ maxHealthyNames: 0, maxOtherNames: 3, maxGroups })),
];

const MERGED_CAUSE: NodeCause = { reason: 'OtherCauses', message: 'The report is too large to list the cause' };

/** Encodes a report in at most `MAX_REPORT_BYTES`. Drops healthy nodes' names, other names, groups, then Modules. */
export function encodeReport(
  allModules: readonly ModuleReport[],
  reportedAt: number,
  { isKmmInstalled = true, omittedModuleCount: invalidModuleCount = 0, releasedId }: Partial<SpokeReport> = {},
): string {
  const serializeReport = (modules: ModuleReport[]): string => {
    const omittedModuleCount = invalidModuleCount + allModules.length - modules.length;
    const report: SpokeReport = { version: REPORT_VERSION, reportedAt, isKmmInstalled, modules, omittedModuleCount };
    return JSON.stringify({ ...report, releasedId });
  };
  let modules: ModuleReport[] = [];
  for (let attempt = 0; ; attempt++) {
    const level = DETAIL_LEVELS[attempt];
    modules = level
      ? allModules.map((module) => truncateModule(module, level, reportedAt))
      : modules.slice(0, Math.floor(modules.length * 0.9));
    const text = serializeReport(modules);
    if (Buffer.byteLength(text) <= MAX_REPORT_BYTES) return text;
  }
}

function truncateModule(module: ModuleReport, level: DetailLevel, reportedAt: number): ModuleReport {
  const { maxHealthyNames, maxOtherNames, maxGroups } = level;
  const groups = module.groups.slice(0, maxGroups).map((group) => ({
    ...group,
    names: group.names.slice(0, isHealthyState(group.state) ? maxHealthyNames : maxOtherNames),
  }));
  const departures = module.departures
    .slice(0, maxGroups)
    .map((group) => ({ ...group, names: group.names.slice(0, maxOtherNames) }));
  // An old departure would give its time to the recent ones that it is merged with.
  const mergedDepartures = module.departures
    .slice(maxGroups)
    .filter(({ leftAt }) => reportedAt - leftAt <= DEPARTURE_RETENTION_MS);
  return {
    ...module,
    groups: [...groups, ...mergeGroups(module.groups.slice(maxGroups), maxGroups)],
    departures: [...departures, ...mergeDepartures(mergedDepartures)],
  };
}

/** Merges `groups` by state and images or, if that yields more than `maxGroups`, by state alone. */
function mergeGroups(groups: NodeGroup[], maxGroups: number): NodeGroup[] {
  const getStateKey = (group: NodeGroup): string => `${group.state}\n${getMergedCause(group)?.reason}`;
  const groupsByImages = Map.groupBy(groups, (group) =>
    [getStateKey(group), group.image, group.pluginImage].join('\n'),
  );
  const keepsImages = groupsByImages.size <= maxGroups;
  return [...(keepsImages ? groupsByImages : Map.groupBy(groups, getStateKey)).values()].map((members) => {
    const firstMember = members[0]!;
    const { state, image, pluginImage } = firstMember;
    const hasImages = members.some((member) => member.image ?? member.pluginImage);
    return {
      state,
      ...(keepsImages ? { image, pluginImage } : hasImages && { hasOmittedImages: true }),
      cause: getMergedCause(firstMember),
      count: sumCounts(members),
      names: [],
    };
  });
}

/** Keeps the cause of a pending or started upgrade, because only the cause shows whether that upgrade is blocked. */
function getMergedCause({ state, cause }: NodeGroup): NodeCause | undefined {
  if (state === 'AwaitingVersion' || state === 'Upgrading') return cause;
  return isHealthyState(state) ? undefined : MERGED_CAUSE;
}

/** Keeps the earliest time, so that merging never makes a departure offset a later node loss. */
function mergeDepartures(groups: DepartureGroup[]): DepartureGroup[] {
  return [...Map.groupBy(groups, ({ reason }) => reason)].map(([reason, members]) => ({
    reason,
    leftAt: Math.min(...members.map(({ leftAt }) => leftAt)),
    count: sumCounts(members),
    names: [],
  }));
}
