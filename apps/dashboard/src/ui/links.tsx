import type { ReactNode } from 'react';
import { Link, type LinkProps } from 'react-router';
import { buildPath, type Params } from '../api/client';
import { useUrlBuilder } from './url-state';

export function AppLink({
  path,
  params,
  ...linkProps
}: { path: string; params?: Params } & Omit<LinkProps, 'to'>): ReactNode {
  return <Link to={useUrlBuilder()(path, params)} {...linkProps} />;
}

export function ModuleLink({ hub, name }: { hub?: string; name: string }): ReactNode {
  return (
    <AppLink path={buildPath('modules', name)} params={{ hub }} className="name">
      {name}
    </AppLink>
  );
}

export function ClusterLink({ hub, name }: { hub?: string; name: string }): ReactNode {
  return (
    <AppLink path={buildPath('clusters', name)} params={{ hub }} className="name">
      {name}
    </AppLink>
  );
}

interface TargetLinkProps extends Omit<LinkProps, 'to' | 'target'> {
  target: { hub: string; module: string; cluster: string };
  /** The time of the historical row that contains the link. */
  at?: Params[string];
}

export function TargetLink({ target: { hub, module, cluster }, at, ...linkProps }: TargetLinkProps): ReactNode {
  return <AppLink path={buildPath('targets', module, cluster)} params={{ hub, at }} className="name" {...linkProps} />;
}
