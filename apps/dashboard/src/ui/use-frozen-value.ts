import { use, useState, type HTMLAttributes } from 'react';
import { useLocation } from 'react-router';
import { PlaceholderContext } from './QueryResult';

type FreezeProps = Pick<HTMLAttributes<HTMLElement>, 'onFocus' | 'onBlur' | 'onPointerMove' | 'onPointerLeave'>;

interface Snapshot<T> {
  value: T;
  scope: string;
  hasFocus: boolean;
  hasPointer: boolean;
}

/**
 * Freezes `value` while the element with the returned props has the pointer or the focus, or until the URL changes.
 * Returns the frozen value, the props, and a function that unfreezes the value.
 */
export function useFrozenValue<T>(value: T): [T, FreezeProps, () => void] {
  // Placeholder data has a separate scope, so that it is not kept frozen after the new query has loaded.
  const scope = `${useLocation().key}/${use(PlaceholderContext)}`;
  const [snapshot, setSnapshot] = useState<Snapshot<T>>();
  const isActive = (candidate?: Snapshot<T>): candidate is Snapshot<T> =>
    candidate?.scope === scope && (candidate.hasFocus || candidate.hasPointer);
  const setFlag = (flag: 'hasFocus' | 'hasPointer', isSet: boolean): void =>
    setSnapshot((currentSnapshot) => {
      if (isActive(currentSnapshot))
        return currentSnapshot[flag] === isSet ? currentSnapshot : { ...currentSnapshot, [flag]: isSet };
      return isSet ? { value, scope, hasFocus: false, hasPointer: false, [flag]: true } : undefined;
    });
  const freezeProps: FreezeProps = {
    // Only keyboard focus freezes the value, because a clicked element keeps the focus after the pointer has left.
    onFocus: ({ target }) => setFlag('hasFocus', target.matches(':focus-visible')),
    onBlur: ({ currentTarget, relatedTarget }) => currentTarget.contains(relatedTarget) || setFlag('hasFocus', false),
    onPointerMove: () => setFlag('hasPointer', true),
    onPointerLeave: () => setFlag('hasPointer', false),
  };
  return [isActive(snapshot) ? snapshot.value : value, freezeProps, () => setSnapshot(undefined)];
}
