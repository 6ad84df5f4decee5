import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import type { Cluster, User } from '@kubernetes/client-node';
import { ServiceError } from '#fleet/service-error.js';
import { tryParseJson } from '#fleet/text.js';

/** A kubeconfig user's `exec` field. */
export interface ExecConfig {
  apiVersion: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
  provideClusterInfo?: boolean;
}

interface ExecCredential {
  status?: { token?: string; clientCertificateData?: string; clientKeyData?: string };
}

/**
 * Runs a credential plugin as kubectl does. client-node's runner sets no KUBERNETES_EXEC_INFO, and hides the terminal
 * from a plugin that prompts for a login.
 */
export async function runExecPlugin(
  execConfig: ExecConfig,
  cluster: Cluster,
  signal?: AbortSignal,
): Promise<Pick<User, 'token' | 'certData' | 'keyData'>> {
  const buildError = (cause: string): Error =>
    new ServiceError('invalid', `The kubeconfig's exec plugin "${execConfig.command}" ${cause}`);
  const isInteractive = execConfig.interactiveMode !== 'Never' && process.stdin.isTTY === true;
  const spec = {
    interactive: isInteractive,
    cluster: execConfig.provideClusterInfo ? toClusterInfo(cluster) : undefined,
  };
  const env = {
    ...process.env,
    ...Object.fromEntries((execConfig.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: execConfig.apiVersion, kind: 'ExecCredential', spec }),
  };
  const runCommand = async (): Promise<[string, unknown[]]> => {
    const stdin = isInteractive ? 'inherit' : 'ignore';
    const childProcess = spawn(execConfig.command, execConfig.args ?? [], {
      env,
      signal,
      stdio: [stdin, 'pipe', 'inherit'],
    });
    return Promise.all([text(childProcess.stdout), once(childProcess, 'close')]);
  };
  const [output, [exitCode]] = await runCommand().catch(({ code, message }: NodeJS.ErrnoException) => {
    throw buildError(
      code === 'ENOENT' ? `was not found. ${execConfig.installHint ?? ''}`.trim() : `failed: ${message}`,
    );
  });
  if (exitCode !== 0) throw buildError(`failed with exit code ${String(exitCode)}`);
  // No message quotes `output`, which may contain a credential.
  const { token, clientCertificateData, clientKeyData } = (tryParseJson(output) as ExecCredential | null)?.status ?? {};
  if (!token && !clientKeyData) throw buildError('printed no ExecCredential with a token or a client certificate');
  return { token, certData: encodeBase64(clientCertificateData), keyData: encodeBase64(clientKeyData) };
}

const encodeBase64 = (pem?: string): string | undefined => pem && Buffer.from(pem).toString('base64');

function toClusterInfo({ server, caData, caFile, tlsServerName, skipTLSVerify, proxyUrl }: Cluster): object {
  return {
    server,
    'certificate-authority-data': caFile ? readFileSync(caFile, 'base64') : caData,
    'tls-server-name': tlsServerName,
    'insecure-skip-tls-verify': skipTLSVerify,
    'proxy-url': proxyUrl,
  };
}
