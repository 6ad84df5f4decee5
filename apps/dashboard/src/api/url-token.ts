import { signIn } from './session';

/**
 * Signs in with the token in the URL that `modfleet dashboard` prints, and removes it from the address bar. The token
 * is ignored unless the host is 127.0.0.1, which prevents login CSRF.
 */
export function signInFromUrl(): void {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token || location.hostname !== '127.0.0.1') return;
  signIn(token);
  history.replaceState(history.state, '', location.pathname + location.search);
}
