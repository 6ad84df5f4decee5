import type { Cluster, Module, Target } from '#contract/fleet.js';
import { listImageNodeRows } from '#contract/inventory-text.js';
import type { Image, ImageNodes, Revision } from '#contract/inventory.js';
import type { TargetNodes } from '#contract/nodes.js';
import type { Kernel, Problem, Transition } from '#contract/reports.js';
import type { Silence } from '#contract/silences.js';
import { formatTransitionMessage } from '#contract/transition-message.js';
import type { MaintenanceWindow } from '#contract/windows.js';
import { HEALTH_STATES } from '#fleet/health/health.js';
import { MODULE_COMPONENTS } from '#fleet/model/module.js';
import { defineCsvLayout } from './csv.js';

const NODE_COLUMNS = MODULE_COMPONENTS.flatMap((component) =>
  (['matching', 'desired', 'available'] as const).map((count) => `components.${component}.${count}` as const),
);
const STATE_COLUMNS = HEALTH_STATES.map((state) => `states.${state}` as const);
const TOTAL_COLUMNS = ['targets', ...STATE_COLUMNS, ...NODE_COLUMNS] as const;

const formatImages = (images: { image: string }[]): string => images.map(({ image }) => image).join(' ');

export const MODULES_CSV = defineCsvLayout({
  name: 'modules',
  toRows: (module: Module) => module,
  columns: [
    'hub',
    'name',
    'state',
    'revision',
    'rollout.phase',
    'applied',
    'upToDate',
    ...TOTAL_COLUMNS,
    'stale',
    'version',
  ],
});

export const CLUSTERS_CSV = defineCsvLayout({
  name: 'clusters',
  toRows: (cluster: Cluster) => ({
    ...cluster,
    kernels: cluster.kernels.join(' '),
    labels: Object.entries(cluster.labels)
      .map(([key, value]) => `${key}=${value}`)
      .join(' '),
  }),
  columns: ['hub', 'name', 'state', 'available', 'kubernetesVersion', 'kernels', 'labels', ...TOTAL_COLUMNS, 'stale'],
});

export const TARGETS_CSV = defineCsvLayout({
  name: 'targets',
  toRows: (target: Target) => ({ ...target, images: formatImages(target.images) }),
  columns: [
    'hub',
    'module',
    'cluster',
    'state',
    'reason',
    'message',
    'since',
    'revision',
    'applied',
    'upToDate',
    'lastKnown.state',
    ...NODE_COLUMNS,
    'stale',
    'evidence',
    'appliedRevision',
    'images',
    'silencedUntil',
    'version',
    'appliedVersion',
  ],
});

export const PROBLEMS_CSV = defineCsvLayout({
  name: 'problems',
  toRows: (problem: Problem) => ({ ...problem, examples: problem.examples.map(({ cluster }) => cluster).join(' ') }),
  columns: [
    'hub',
    'module',
    'state',
    'reason',
    'component',
    'subject',
    'summary',
    'remedy',
    'clusters',
    'nodes',
    'firstSeen',
    'examples',
    'commonTrait.value',
    'stale',
    'silencedClusters',
  ],
});

export const SILENCES_CSV = defineCsvLayout({
  name: 'silences',
  toRows: (silence: Silence) => silence,
  columns: [
    'hub',
    'id',
    'status',
    'module',
    'cluster',
    'author',
    'comment',
    'createdAt',
    'expiresAt',
    'removedAt',
    'removedBy',
    'stale',
  ],
});

export const KERNELS_CSV = defineCsvLayout({
  name: 'kernels',
  toRows: (kernel: Kernel) => ({
    ...kernel,
    covered: kernel.covered
      .flatMap(({ module, image, otherImages = [] }) =>
        [image, ...otherImages].map((imageName) => `${module}=${imageName}`),
      )
      .join(' '),
    uncovered: kernel.uncovered.map(({ module }) => module).join(' '),
  }),
  columns: ['hub', 'kernel', 'clusters', 'covered', 'uncovered', 'stale'],
});

export const WINDOWS_CSV = defineCsvLayout({
  name: 'windows',
  toRows: (window: MaintenanceWindow) => ({ ...window, modules: window.modules?.join(' ') ?? '' }),
  columns: [
    'hub',
    'name',
    'type',
    'state',
    'timeZone',
    'start',
    'end',
    'clusters',
    'frozenClusters',
    'schedule',
    'duration',
    'modules',
    'error',
    'stale',
  ],
});

export const HISTORY_CSV = defineCsvLayout({
  name: 'history',
  toRows: (transition: Transition) => ({ ...transition, message: formatTransitionMessage(transition) }),
  columns: [
    'hub',
    'at',
    'module',
    'cluster',
    'from.state',
    'from.reason',
    'to.state',
    'to.reason',
    'message',
    'revision',
    'afterGap',
    'stale',
    'version',
    'appliedRevision',
    'appliedVersion',
  ],
});

export const IMAGES_CSV = defineCsvLayout({
  name: 'images',
  toRows: (image: Image) => image,
  columns: [
    'hub',
    'image',
    'module',
    'component',
    'revision',
    'version',
    'clusters',
    'unreachableClusters',
    'nodes',
    'unreportedClusters',
    'unconfirmedClusters',
    'stale',
  ],
});

export const IMAGE_NODES_CSV = defineCsvLayout({
  name: 'nodes',
  toRows: (target: ImageNodes) => listImageNodeRows(target).map((row) => ({ ...row, count: row.nodeCount })),
  columns: [
    'hub',
    'module',
    'cluster',
    'node',
    'count',
    'component',
    'image',
    'appliedRevision',
    'appliedVersion',
    'state',
    'unconfirmed',
    'stale',
  ],
});

export const TARGET_NODES_CSV = defineCsvLayout({
  name: 'nodes',
  toRows: ({ items, omitted, ...target }: TargetNodes) =>
    [...items, ...omitted].map((node) => ({ ...target, name: null, count: 1, ...node })),
  columns: [
    'hub',
    'module',
    'cluster',
    'name',
    'count',
    'state',
    'kernel',
    'image',
    'version',
    'pluginImage',
    'cause.reason',
    'cause.message',
    'lastKnown',
    'stale',
  ],
});

export const REVISIONS_CSV = defineCsvLayout({
  name: 'revisions',
  toRows: (revision: Revision) => ({ ...revision, images: formatImages(revision.images) }),
  columns: [
    'hub',
    'module',
    'revision',
    'version',
    'images',
    'createdAt',
    'author',
    'authorSource',
    'changeCause',
    'changeCauseUnchanged',
    'stale',
  ],
});
