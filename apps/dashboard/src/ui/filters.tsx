import type { State } from '#contract/common.js';
import { Cpu, Search, Tag, X, type LucideIcon } from 'lucide-react';
import { useEffect, useRef, type ReactNode } from 'react';
import { StateIcon, STATES } from './states';
import { useUrlState } from './url-state';

interface FilterInputProps {
  /** The URL parameter that stores the value. */
  name: string;
  label: string;
  icon: LucideIcon;
  /** Applies the filter while typing. The default is on Enter or blur, since a partial value may be invalid. */
  shouldApplyOnInput?: boolean;
}

const DEBOUNCE_MS = 250;

export function FilterInput({ name, label, icon: Icon, shouldApplyOnInput }: FilterInputProps): ReactNode {
  const [{ [name]: value = '' }, updateUrl] = useUrlState(name);
  const inputRef = useRef<HTMLInputElement>(null);
  const debounceTimer = useRef(0);

  useEffect(() => {
    // Sync the input with the URL after a history navigation, unless a debounced edit is pending.
    if (!debounceTimer.current) inputRef.current!.value = value;
  }, [value]);
  useEffect(() => () => clearTimeout(debounceTimer.current), []);

  function applyFilter(): void {
    clearTimeout(debounceTimer.current);
    debounceTimer.current = 0;
    const inputValue = inputRef.current!.value.trim();
    if (inputValue !== value) updateUrl({ [name]: inputValue });
  }

  function handleInput(): void {
    clearTimeout(debounceTimer.current);
    debounceTimer.current = shouldApplyOnInput || !inputRef.current!.value ? setTimeout(applyFilter, DEBOUNCE_MS) : 0;
  }

  return (
    <label className="field">
      <Icon />
      <input
        ref={inputRef}
        type="search"
        aria-label={label}
        placeholder={label}
        spellCheck={false}
        onChange={handleInput}
        onBlur={applyFilter}
        onKeyDown={(event) => event.key === 'Enter' && applyFilter()}
      />
    </label>
  );
}

export const CLUSTER_FILTERS = ['search', 'labelSelector', 'kernel'] as const;

/** `children` are additional controls in the same row. */
export function ClusterFilters({ children }: { children?: ReactNode }): ReactNode {
  return (
    <div className="row fields">
      <FilterInput name="search" label="Cluster name" icon={Search} shouldApplyOnInput />
      <FilterInput name="labelSelector" label="Labels, as ring=canary" icon={Tag} />
      <FilterInput name="kernel" label="Kernel" icon={Cpu} />
      {children}
    </div>
  );
}

export function StateFilter({ states = STATES }: { states?: readonly State[] }): ReactNode {
  const [urlState, updateUrl] = useUrlState('state');
  const selectedStates = urlState.state?.split(',') ?? [];
  const toggleState = (toggledState: State): void =>
    updateUrl({
      state: STATES.filter((state) => selectedStates.includes(state) !== (state === toggledState)).join(','),
    });
  return (
    <div className="row toggles" role="group" aria-label="States">
      {states.map((state) => (
        <button
          key={state}
          data-tone={state}
          aria-pressed={selectedStates.includes(state)}
          onClick={() => toggleState(state)}
        >
          <StateIcon state={state} /> {state}
        </button>
      ))}
    </div>
  );
}

interface LinkedFiltersProps {
  names: string[];
  /** The content that is shown after the value of each filter, by filter name. */
  suffixes?: Record<string, ReactNode>;
}

/** Shows the URL filters that have no input field, each as a button that removes it. */
export function LinkedFilters({ names, suffixes }: LinkedFiltersProps): ReactNode {
  const [urlState, updateUrl] = useUrlState(...names);
  return names
    .filter((name) => urlState[name])
    .map((name) => (
      <button
        key={name}
        className="filter-chip"
        title="Remove this filter"
        onClick={() => updateUrl({ [name]: undefined })}
      >
        <span className="muted">{name}</span> {urlState[name]} {suffixes?.[name]} <X />
      </button>
    ));
}

interface SegmentedControlProps<T extends string> {
  label: string;
  options: Record<T, string>;
  value: T;
  onSelect: (value: T) => void;
}

export function SegmentedControl<T extends string>({
  label,
  options,
  value,
  onSelect,
}: SegmentedControlProps<T>): ReactNode {
  return (
    <div className="segments" role="group" aria-label={label}>
      {(Object.keys(options) as T[]).map((option) => (
        <button key={option} aria-pressed={option === value} onClick={() => onSelect(option)}>
          {options[option]}
        </button>
      ))}
    </div>
  );
}
