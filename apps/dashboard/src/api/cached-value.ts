import { useQueryClient } from '@tanstack/react-query';
import { useMemo, useState } from 'react';

const CACHED_VALUE_KEY = 'cached value';

interface CachedValue<T> {
  get: () => T | undefined;
  set: (value: T) => void;
}

/** A value in the query cache, so that it persists across navigation and is cleared at sign-out. */
export function useCachedValue<T>(name: string): CachedValue<T> {
  const client = useQueryClient();
  return useMemo(() => {
    client.setQueryDefaults([CACHED_VALUE_KEY], { gcTime: Infinity, structuralSharing: false });
    return {
      get: () => client.getQueryData<T>([CACHED_VALUE_KEY, name]),
      set: (value) => void client.setQueryData<T>([CACHED_VALUE_KEY, name], value),
    };
  }, [client, name]);
}

/** Like `useState`, for a value that is stored by `useCachedValue`. */
export function useCachedState<T>(name: string, initialValue: T): [T, (value: T) => void] {
  const cachedValue = useCachedValue<T>(name);
  const [value, setValue] = useState(cachedValue.get() ?? initialValue);
  const saveValue = (newValue: T): void => {
    setValue(newValue);
    cachedValue.set(newValue);
  };
  return [value, saveValue];
}
