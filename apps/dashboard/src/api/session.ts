import { useSyncExternalStore } from 'react';

const TOKEN_KEY = 'modfleet.token';
const listeners = new Set<() => void>();
let isSignInRequired = false;
let isExpired = false;

function setSignInRequired(isRequired: boolean): void {
  isSignInRequired = isRequired;
  listeners.forEach((listener) => listener());
}

/** Returns null if the user is signed out, if a proxy supplies the token, or if authentication is disabled. */
export const getStoredToken = (): string | null => sessionStorage.getItem(TOKEN_KEY);

export function signIn(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
  isExpired = false;
  setSignInRequired(false);
}

export function signOut(): void {
  sessionStorage.removeItem(TOKEN_KEY);
  setSignInRequired(true);
}

/** Signs out after a 401. The session counts as expired only if the service had accepted its token before. */
export function expireSession(): void {
  isExpired ||= getStoredToken() !== null;
  signOut();
}

export const isSessionExpired = (): boolean => isExpired;

function subscribeToSession(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useSignInRequired = (): boolean => useSyncExternalStore(subscribeToSession, () => isSignInRequired);
