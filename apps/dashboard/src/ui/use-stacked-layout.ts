import { useLayoutEffect, type RefObject } from 'react';

const NARROW_VIEWPORT_QUERY = '(width < 760px)';

const isOverflowing = (container: HTMLElement): boolean => container.scrollWidth > container.clientWidth + 1;

/** Sets `data-stacked` on a table's container if the columns do not fit. Only a resize removes it again. */
export function useStackedLayout(container: RefObject<HTMLElement | null>): void {
  useLayoutEffect(() => {
    const element = container.current!;
    if (matchMedia(NARROW_VIEWPORT_QUERY).matches || isOverflowing(element))
      element.toggleAttribute('data-stacked', true);
  });
  useLayoutEffect(() => {
    const element = container.current!;
    const measureLayout = (): void => {
      element.toggleAttribute('data-stacked', matchMedia(NARROW_VIEWPORT_QUERY).matches);
      if (isOverflowing(element)) element.toggleAttribute('data-stacked', true);
    };
    addEventListener('resize', measureLayout);
    return () => removeEventListener('resize', measureLayout);
  }, [container]);
}
