import type { Cluster, Module, Target } from '#contract/fleet.js';
import {
  formatImageClusterCount,
  formatImageNodeCount,
  formatNodeName,
  formatRevision,
  type ImageNodeRow,
} from '#contract/inventory-text.js';
import type { Image } from '#contract/inventory.js';
import type { Kernel, Problem, Transition } from '#contract/reports.js';
import { formatSilencedClusters } from '#contract/silence-text.js';
import { formatTransitionMessage } from '#contract/transition-message.js';
import { formatImageTags } from '#fleet/inventory/revision-version.js';
import type { Column, TableLayout } from '../list-printer.js';
import { colorizeText } from '../terminal.js';
import { formatAge, formatTimestamp } from '../time.js';
import {
  formatLabels,
  formatNodeCounts,
  NONE_PLACEHOLDER,
  formatSample,
  formatStateCounts,
  formatState,
  formatBoolean,
} from './states.js';
import { formatWaitingFor } from './windows.js';

const formatCommaList = (items: string[]): string => items.join(',') || NONE_PLACEHOLDER;

const TOTAL_COLUMNS: Column<Module | Cluster>[] = [
  { name: 'NAME', formatCell: ({ name }) => name },
  { name: 'STATE', formatCell: ({ state }, isStale) => formatState(state, isStale) },
  { name: 'HEALTHY', formatCell: ({ states, targets }) => `${states.Healthy}/${targets}` },
  { name: 'NODES', formatCell: ({ components }) => formatNodeCounts(components) },
];

const OTHER_STATES_COLUMN: Column<Module | Cluster> = {
  name: 'OTHERS',
  formatCell: ({ states }, isStale) => formatStateCounts(states, isStale, 'Healthy'),
};

const REVISION_COLUMN: Column<Module | Target | Transition | Image> = {
  name: 'REVISION',
  formatCell: ({ revision, version }) => formatRevision(revision ?? NONE_PLACEHOLDER, version),
};

const APPLIED_COLUMN: Column<Target | ImageNodeRow> = {
  name: 'APPLIED',
  formatCell: ({ appliedRevision, appliedVersion }) =>
    formatRevision(appliedRevision ?? NONE_PLACEHOLDER, appliedVersion),
  isWideOnly: true,
};

export const MODULE_LAYOUT: TableLayout<Module> = {
  getKey: ({ name }) => name,
  columns: [
    ...TOTAL_COLUMNS,
    {
      name: 'UP-TO-DATE',
      formatCell: (module) => (module.upToDateUnknown > 0 ? 'unknown' : `${module.upToDate}/${module.targets}`),
    },
    { name: 'ROLLOUT', formatCell: ({ rollout }) => rollout?.phase ?? NONE_PLACEHOLDER },
    { ...REVISION_COLUMN, isWideOnly: true },
    { name: 'NAMESPACE', formatCell: ({ spokeNamespace }) => spokeNamespace, isWideOnly: true },
    { name: 'SELECTOR', formatCell: ({ selector }) => formatLabels(selector) || '<all>', isWideOnly: true },
    OTHER_STATES_COLUMN,
  ],
};

export const CLUSTER_LAYOUT: TableLayout<Cluster> = {
  getKey: ({ name }) => name,
  columns: [
    ...TOTAL_COLUMNS,
    { name: 'KERNELS', formatCell: ({ kernels }) => formatCommaList(kernels) },
    { name: 'AVAILABLE', formatCell: ({ available }) => formatBoolean(available), isWideOnly: true },
    { name: 'VERSION', formatCell: ({ kubernetesVersion }) => kubernetesVersion ?? NONE_PLACEHOLDER, isWideOnly: true },
    {
      name: 'AGENT-PROBLEM',
      formatCell: ({ agentFinding }) => agentFinding?.reason ?? NONE_PLACEHOLDER,
      isWideOnly: true,
    },
    { name: 'LABELS', formatCell: ({ labels }) => formatLabels(labels) || NONE_PLACEHOLDER, isWideOnly: true },
  ],
};

export const TARGET_LAYOUT: TableLayout<Target> = {
  getKey: ({ module, cluster }) => `${module}/${cluster}`,
  columns: [
    { name: 'MODULE', formatCell: ({ module }) => module },
    { name: 'CLUSTER', formatCell: ({ cluster }) => cluster },
    { name: 'STATE', formatCell: ({ state }, isStale) => formatState(state, isStale) },
    { name: 'REASON', formatCell: ({ reason }) => reason },
    { name: 'NODES', formatCell: ({ components }) => formatNodeCounts(components) },
    { name: 'SINCE', formatCell: ({ since }) => formatAge(since) },
    { name: 'UP-TO-DATE', formatCell: ({ upToDate }) => formatBoolean(upToDate), isWideOnly: true },
    { ...REVISION_COLUMN, isWideOnly: true },
    APPLIED_COLUMN,
    {
      name: 'RUNS',
      formatCell: ({ images }) =>
        images.some(({ unconfirmed }) => unconfirmed) ? 'unknown' : formatImageTags(images) || NONE_PLACEHOLDER,
      isWideOnly: true,
    },
    {
      name: 'WAITING-FOR',
      formatCell: ({ waitingFor }) => (waitingFor ? formatWaitingFor(waitingFor) : NONE_PLACEHOLDER),
      isWideOnly: true,
    },
    { name: 'EVIDENCE', formatCell: ({ evidence }) => evidence, isWideOnly: true },
    {
      name: 'MESSAGE',
      formatCell: ({ message, silencedUntil }) => (silencedUntil ? `(silenced) ${message}` : message),
    },
  ],
};

function formatCause(problem: Problem): string {
  const silencedText = formatSilencedClusters(problem);
  return silencedText ? `(${silencedText}) ${problem.summary}` : problem.summary;
}

export const PROBLEM_LAYOUT: TableLayout<Problem> = {
  getKey: ({ id }) => id,
  columns: [
    { name: 'MODULE', formatCell: ({ module }) => module },
    { name: 'STATE', formatCell: ({ state }, isStale) => formatState(state, isStale) },
    { name: 'REASON', formatCell: ({ reason }) => reason },
    { name: 'CLUSTERS', formatCell: ({ clusters }) => clusters },
    { name: 'NODES', formatCell: ({ nodes }) => nodes || '-' },
    { name: 'SINCE', formatCell: ({ firstSeen }) => formatAge(firstSeen) },
    { name: 'IN-COMMON', formatCell: ({ commonTrait }) => commonTrait?.value ?? NONE_PLACEHOLDER, isWideOnly: true },
    {
      name: 'EXAMPLES',
      formatCell: ({ examples }) => formatCommaList(examples.map(({ cluster }) => cluster)),
      isWideOnly: true,
    },
    { name: 'ID', formatCell: ({ id }) => id, isWideOnly: true },
    { name: 'CAUSE', formatCell: formatCause },
    { name: 'REMEDY', formatCell: ({ remedy }) => remedy, isWideOnly: true },
  ],
};

export const KERNEL_LAYOUT: TableLayout<Kernel> = {
  getKey: ({ kernel }) => kernel,
  columns: [
    { name: 'KERNEL', formatCell: ({ kernel }) => kernel },
    { name: 'CLUSTERS', formatCell: ({ clusters }) => clusters },
    {
      name: 'NOT-COVERED-BY',
      formatCell: ({ uncovered }) =>
        colorizeText(uncovered.length > 0 ? 'red' : 'gray', formatCommaList(uncovered.map(({ module }) => module))),
    },
    { name: 'COVERED-BY', formatCell: ({ covered }) => formatCommaList(covered.map(({ module }) => module)) },
    {
      name: 'EXAMPLES',
      formatCell: ({ examples, clusters }) => formatSample(examples, clusters) || NONE_PLACEHOLDER,
      isWideOnly: true,
    },
    {
      name: 'IMAGES',
      formatCell: ({ covered }) =>
        formatCommaList(covered.flatMap(({ image, otherImages = [] }) => [image, ...otherImages])),
      isWideOnly: true,
    },
  ],
};

export const HISTORY_LAYOUT: TableLayout<Transition> = {
  getKey: ({ at, module, cluster, to }) => [at, module, cluster, to?.state, to?.reason].join('/'),
  columns: [
    { name: 'TIME', formatCell: ({ at }) => formatTimestamp(at) },
    { name: 'MODULE', formatCell: ({ module }) => module },
    { name: 'CLUSTER', formatCell: ({ cluster }) => cluster },
    { name: 'FROM', formatCell: ({ from }) => (from ? formatState(from.state) : '<new>') },
    { name: 'TO', formatCell: ({ to }) => (to ? formatState(to.state) : '<removed>') },
    { name: 'REASON', formatCell: ({ to }) => to?.reason ?? NONE_PLACEHOLDER },
    { ...REVISION_COLUMN, isWideOnly: true },
    {
      name: 'MESSAGE',
      formatCell: (transition) =>
        (transition.afterGap ? '(detected after a data gap) ' : '') + formatTransitionMessage(transition),
    },
  ],
};

export const IMAGE_LAYOUT: TableLayout<Image> = {
  getKey: ({ module, revision, component, image }) => [module, revision, component, image].join('/'),
  columns: [
    { name: 'MODULE', formatCell: ({ module }) => module },
    REVISION_COLUMN,
    { name: 'COMPONENT', formatCell: ({ component }) => component, isWideOnly: true },
    { name: 'CLUSTERS', formatCell: (image) => formatImageClusterCount(image) },
    { name: 'UNREACHABLE', formatCell: ({ unreachableClusters }) => unreachableClusters },
    { name: 'NODES', formatCell: formatImageNodeCount },
    { name: 'IMAGE', formatCell: ({ image }) => image },
  ],
};

export const IMAGE_NODE_LAYOUT: TableLayout<ImageNodeRow> = {
  getKey: ({ module, cluster, node, component, image }) => [module, cluster, node, component, image].join('/'),
  columns: [
    { name: 'MODULE', formatCell: ({ module }) => module },
    { name: 'CLUSTER', formatCell: ({ cluster }) => cluster },
    { name: 'NODE', formatCell: formatNodeName },
    { name: 'TARGET-STATE', formatCell: ({ state }, isStale) => formatState(state, isStale) },
    APPLIED_COLUMN,
    { name: 'COMPONENT', formatCell: ({ component }) => component, isWideOnly: true },
    { name: 'IMAGE', formatCell: ({ image }) => image },
  ],
};
