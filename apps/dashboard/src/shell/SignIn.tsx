import { useMutation } from '@tanstack/react-query';
import { useState, type ReactNode, type SyntheticEvent } from 'react';
import { sendRequest } from '../api/client';
import { isSessionExpired, signIn } from '../api/session';
import { ErrorAlert } from '../ui/QueryResult';
import { CopyableCommand } from '../ui/CopyableCommand';

export function SignIn(): ReactNode {
  const [token, setToken] = useState('');
  const tokenCheckMutation = useMutation({
    mutationFn: (token: string) => sendRequest('/summary', { token }),
    onSuccess: (_, token) => signIn(token),
  });

  function handleSubmit(event: SyntheticEvent): void {
    event.preventDefault();
    tokenCheckMutation.mutate(token);
  }

  return (
    <main className="sign-in">
      <title>Sign in · modfleet</title>
      <div className="card">
        <h1 className="brand">
          <img src="/logo.svg" alt="" /> Sign in to modfleet
        </h1>
        {isSessionExpired() && tokenCheckMutation.isIdle && (
          <p className="alert" role="alert" data-tone="Degraded">
            Your session has ended: the token expired or was revoked. Sign in with a new one to return to this page.
          </p>
        )}
        <form onSubmit={handleSubmit}>
          <label htmlFor="token">Token</label>
          <input
            id="token"
            type="password"
            autoComplete="off"
            autoFocus
            required
            pattern="[!-~]+"
            title="A token has only ASCII characters, and no spaces"
            value={token}
            onChange={(event) => setToken(event.target.value.trim())}
          />
          {tokenCheckMutation.error && <ErrorAlert>{tokenCheckMutation.error.message}</ErrorAlert>}
          <button className="primary" disabled={tokenCheckMutation.isPending}>
            Sign in
          </button>
        </form>
        <p className="muted">Use any token that the hub's API server accepts. It stays in this browser tab.</p>
        <CopyableCommand>kubectl create token SERVICE_ACCOUNT</CopyableCommand>
      </div>
    </main>
  );
}
