/** The rules that relate a policy's `rollout.nodes` to its module. */
import { canMatchSameObject } from '../model/label-selector.js';
import type { ManagedClusterModule, ModuleSpec } from '../model/module.js';
import { CORDON_TAINT, toleratesCordon } from '../nodes/eligibility.js';
import { formatList } from '../text.js';
import { isUnorderedReload, UNORDERED_RELOAD_MESSAGE } from '../upgrade/unordered-reload.js';
import { Field } from './field.js';

export const NODES_PATH = ['spec', 'rollout', 'nodes'];

export const formatCordonWarning = (modules: readonly string[]): string =>
  `a cordon would unload ${formatList(modules)}, so no node that runs ${modules.length === 1 ? 'it' : 'one'} is upgraded: add a toleration of ${CORDON_TAINT}`;

/** `otherModules` may include `module`, and those that cannot share a node with it. */
export function checkNodeUpgrade(
  nodes: Field,
  module: ManagedClusterModule,
  otherModules: readonly ManagedClusterModule[],
): void {
  if (!nodes.isPresent) return;
  if (!module.spec.moduleSpec.moduleLoader?.container.version)
    nodes.addError('requires moduleLoader.container.version in the module');
  const intolerantNames = [module, ...otherModules]
    .filter((otherModule) => mayShareNode(module, otherModule) && !toleratesCordon(otherModule.spec.moduleSpec))
    .map(({ metadata }) => metadata.name);
  if (intolerantNames.length > 0) nodes.addWarning(formatCordonWarning([...new Set(intolerantNames)]));
}

function mayShareNode({ spec }: ManagedClusterModule, { spec: otherSpec }: ManagedClusterModule): boolean {
  return (
    canMatchSameObject(spec.selector, otherSpec.selector) &&
    canMatchSameObject(spec.moduleSpec.selector, otherSpec.moduleSpec.selector)
  );
}

/** `spec` is the valid `moduleSpec` of a module. */
export function checkVersionChange(
  spec: Field,
  { policy, previousObject }: { policy?: unknown; previousObject?: unknown },
): void {
  if (!new Field(policy).at(...NODES_PATH).isPresent) return;
  const desiredSpec = spec.value as ModuleSpec;
  const previousSpec = new Field(previousObject).at(...spec.path).value as ModuleSpec | undefined;
  const version = spec.at('moduleLoader', 'container', 'version');
  if (isUnorderedReload(previousSpec, desiredSpec)) version.addError(UNORDERED_RELOAD_MESSAGE);
}
