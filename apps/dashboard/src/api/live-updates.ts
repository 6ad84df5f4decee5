import { focusManager, useQueryClient } from '@tanstack/react-query';
import { createParser } from 'eventsource-parser';
import { useEffect, useState, useSyncExternalStore } from 'react';
import { sendRequest } from './client';
import { createThrottle, sleep } from './throttle';

export type StreamState = 'connecting' | 'open' | 'disconnected';

const RECONNECT_DELAY_MS = 2000;
/** The event stream's idle timeout. It exceeds two of the service's 10 s keep-alive intervals. */
const IDLE_TIMEOUT_MS = 25_000;

interface Subscription {
  signal: AbortSignal;
  refetchQueries: () => void;
  setStreamState: (streamState: StreamState) => void;
}

const subscribeToFocus = (listener: () => void): (() => void) => focusManager.subscribe(listener);

/** Refetches the active queries on each event from the service. */
export function useLiveUpdates(): StreamState {
  const client = useQueryClient();
  const [streamState, setStreamState] = useState<StreamState>('connecting');
  // Browsers allow six connections per origin, so a hidden tab closes its stream.
  const isTabVisible = useSyncExternalStore(subscribeToFocus, () => focusManager.isFocused());

  useEffect(() => {
    if (!isTabVisible) return;
    const controller = new AbortController();
    void runSubscription({
      signal: controller.signal,
      refetchQueries: createThrottle(() => client.invalidateQueries()),
      setStreamState,
    });
    return () => controller.abort();
  }, [client, isTabVisible]);

  return streamState;
}

/** Reconnects until aborted. A stream that the service closes normally is not reported as disconnected. */
async function runSubscription(subscription: Subscription): Promise<void> {
  const { signal, setStreamState } = subscription;
  while (!signal.aborted) {
    await readEventStream(subscription).catch(() => signal.aborted || setStreamState('disconnected'));
    await sleep(RECONNECT_DELAY_MS * (0.5 + Math.random()));
  }
}

/** Reads one event stream until it ends. Rejects on a connection error, or after `IDLE_TIMEOUT_MS` without data. */
async function readEventStream({ signal, refetchQueries, setStreamState }: Subscription): Promise<void> {
  const idleController = new AbortController();
  const startIdleTimer = (): number => setTimeout(() => idleController.abort(), IDLE_TIMEOUT_MS);
  let idleTimer = startIdleTimer();
  const { body } = await sendRequest('/events', { signal: AbortSignal.any([signal, idleController.signal]) });
  // Events from before the stream opened were not received.
  refetchQueries();
  const parser = createParser({ onEvent: refetchQueries });
  const handleChunk = (text: string): void => {
    clearTimeout(idleTimer);
    idleTimer = startIdleTimer();
    // Set on the first body chunk, because a buffering proxy forwards the headers but not the body.
    setStreamState('open');
    parser.feed(text);
  };
  await body!.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: handleChunk }));
}
