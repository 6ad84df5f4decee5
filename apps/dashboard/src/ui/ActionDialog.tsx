import { useMutation, useQueryClient } from '@tanstack/react-query';
import { useEffect, useId, useRef, type ReactNode, type SubmitEvent } from 'react';
import { isClientError, sendRequest } from '../api/client';
import { REQUEST_TIMEOUT_MS } from '../api/queries';
import { useSetDialog } from './DialogProvider';
import { ErrorAlert } from './QueryResult';

interface ActionDialogProps {
  title: string;
  /** The text of the submit button. */
  label: string;
  hub: string | undefined;
  path: string;
  buildBody: (fields: FormData) => object;
  /** If set, why the action can no longer be sent. */
  outdatedMessage?: string;
  children: ReactNode;
}

/** A modal form that sends one POST to `path`. It cannot be closed until the response arrives. */
export function ActionDialog(props: ActionDialogProps): ReactNode {
  const { title, label, hub, path, buildBody, outdatedMessage, children } = props;
  const setDialog = useSetDialog();
  const dialogRef = useRef<HTMLDialogElement>(null);
  // Unlike `isPending`, a ref is updated synchronously, which prevents a double submit.
  const isSending = useRef(false);
  const titleId = useId();
  const client = useQueryClient();
  const { mutate, isIdle, isPending, error } = useMutation({
    mutationFn: (body: object) =>
      sendRequest(path, { params: { hub }, body, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) }),
    onSuccess: () => dialogRef.current?.close(),
    onError: () => (isSending.current = false),
    onSettled: () => void client.invalidateQueries(),
  });
  const isOutdated = isIdle && outdatedMessage !== undefined;
  useEffect(() => dialogRef.current?.showModal(), []);

  function submitForm(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    if (isSending.current) return;
    isSending.current = true;
    mutate(buildBody(new FormData(event.currentTarget)));
  }

  return (
    <dialog
      ref={dialogRef}
      aria-labelledby={titleId}
      closedby={isPending ? 'none' : 'closerequest'}
      onCancel={(event) => isSending.current && event.preventDefault()}
      onClose={() => setDialog(null)}
    >
      <h2 id={titleId}>{title}</h2>
      <form onSubmit={submitForm}>
        {children}
        <p className="muted">This is recorded with your name.</p>
        <footer className="row">
          <button type="button" disabled={isPending} onClick={() => isSending.current || dialogRef.current?.close()}>
            {isIdle && !isOutdated ? 'Cancel' : 'Close'}
          </button>
          {/* Ignores the second click of a double click, which may have begun on the button that opened the dialog. */}
          <button
            className="primary"
            disabled={isPending || isOutdated}
            onClick={(event) => event.detail > 1 && event.preventDefault()}
          >
            {label}
          </button>
        </footer>
      </form>
      {isPending && (
        <p className="alert" role="status" data-tone="Progressing">
          The request was sent, and cannot be canceled.
        </p>
      )}
      {isOutdated && (
        <p className="alert" role="alert" data-tone="Degraded">
          {outdatedMessage}
        </p>
      )}
      {error && (
        <ErrorAlert>
          {error.message} {!isClientError(error) && 'The action may have been recorded.'}
        </ErrorAlert>
      )}
    </dialog>
  );
}
