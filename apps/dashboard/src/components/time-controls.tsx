import { useEffect, useRef, type ChangeEvent, type ReactNode } from 'react';
import { useNavigate } from 'react-router';
import type { Params } from '../api/client';
import { DAY_MS, HOUR_MS, toIsoString, MINUTE_MS } from '../ui/format';
import { UNHEALTHY_STATES } from '../ui/states';
import { useUrlBuilder, useUrlState } from '../ui/url-state';

const PRESET_AGES_MS = { '5 min': 5 * MINUTE_MS, '1 hour': HOUR_MS, '1 day': DAY_MS, '30 days': 30 * DAY_MS };

/** Returns the query parameters for the targets that were unhealthy at time `at`. */
export const buildUnhealthyFilter = (at: string): Params => ({ at, state: UNHEALTHY_STATES.join(',') });

export function TimePresets({ label, onSelect }: { label: string; onSelect: (at: string) => void }): ReactNode {
  return (
    <div className="row" role="group" aria-label={label}>
      <span className="muted">{label}</span>
      <div className="segments">
        {Object.entries(PRESET_AGES_MS).map(([name, ageMs]) => (
          <button key={name} onClick={() => onSelect(toIsoString(Date.now() - ageMs))}>
            {name} ago
          </button>
        ))}
      </div>
    </div>
  );
}

export function UnhealthyHistoryLinks(): ReactNode {
  const navigate = useNavigate();
  const buildUrl = useUrlBuilder();
  return (
    <TimePresets
      label="Unhealthy targets"
      onSelect={(at) => void navigate(buildUrl('/targets', buildUnhealthyFilter(at)))}
    />
  );
}

/** Formats `at` for a `datetime-local` input: local time, with no offset. */
function toLocalTime(at?: string): string {
  const time = new Date(at ?? NaN);
  return time.getTime() ? toIsoString(time.getTime() - time.getTimezoneOffset() * MINUTE_MS).slice(0, 16) : '';
}

export function TimePicker({ at, onSelect }: { at?: string; onSelect: (at: string) => void }): ReactNode {
  const handleSubmit = (form: FormData): void => onSelect(toIsoString(Date.parse(form.get('at') as string)));
  return (
    <form key={at} className="row" action={handleSubmit}>
      <input
        type="datetime-local"
        name="at"
        aria-label="Time"
        required
        max="9999-01-01T00:00"
        defaultValue={toLocalTime(at)}
      />
      <button>Show</button>
    </form>
  );
}

/** Inputs for the `from` and `to` URL parameters. `to` includes the whole of its minute. */
export function TimeRangeFilter(): ReactNode {
  return (
    <>
      <TimeFilterInput name="from" label="From" offsetMs={0} />
      <TimeFilterInput name="to" label="To" offsetMs={MINUTE_MS - 1} />
    </>
  );
}

function TimeFilterInput({ name, label, offsetMs }: { name: string; label: string; offsetMs: number }): ReactNode {
  const [{ [name]: value }, updateUrl] = useUrlState(name);
  const inputRef = useRef<HTMLInputElement>(null);
  useEffect(() => {
    // Sync the input with the URL after a history navigation. Assigning an equal value would interrupt typing.
    if (inputRef.current!.value !== toLocalTime(value)) inputRef.current!.value = toLocalTime(value);
  }, [value]);
  const applyFilter = ({ target }: ChangeEvent<HTMLInputElement>): void => {
    if (target.validity.valid) updateUrl({ [name]: target.value && toIsoString(Date.parse(target.value) + offsetMs) });
  };
  return (
    <label className="field time-field">
      {label}
      <input
        ref={inputRef}
        type="datetime-local"
        min="2000-01-01T00:00"
        max="9999-01-01T00:00"
        onChange={applyFilter}
      />
    </label>
  );
}
