import type { Rollout } from '#contract/rollout.js';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { buildPath, fetchJson } from '../../api/client';

export function useRollout(hub: string, module: string, isEnabled = true): UseQueryResult<Rollout> {
  return useQuery({
    queryKey: ['rollout', hub, module],
    queryFn: ({ signal }) => fetchJson<Rollout>(buildPath('modules', module, 'rollout'), { params: { hub }, signal }),
    enabled: isEnabled,
  });
}
