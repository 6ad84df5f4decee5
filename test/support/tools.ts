import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { REPOSITORY_ROOT } from './repository.js';

/** pg_dump and pg_restore reject a server or an archive of a newer major version. */
const POSTGRES_CLIENT_PACKAGE = { conda: 'postgresql=18', version: /\) (1[89]|[2-9]\d)\./ };

const TOOL_PACKAGES = {
  'kube-apiserver': { conda: 'kubernetes-server=1.34' },
  'kube-controller-manager': { conda: 'kubernetes-server=1.34' },
  etcd: { conda: 'etcd' },
  kubectl: { conda: 'kubernetes-client=1.34' },
  helm: { conda: 'kubernetes-helm' },
  // conda-forge's prometheus package contains only the server.
  promtool: { debian: 'prometheus' },
  prometheus: { debian: 'prometheus' },
  // It takes about half the CPU time of `chromium --headless`, which also runs the browser's own UI.
  'chromium-headless-shell': { debian: 'chromium-headless-shell' },
  'docker-registry': { debian: 'docker-registry' },
  bwrap: { debian: 'bubblewrap libnss-wrapper' },
  'lua5.1': { debian: 'lua5.1' },
  openssl: { debian: 'openssl' },
  ss: { debian: 'iproute2' },
  prlimit: { debian: 'util-linux' },
  pg_ctl: POSTGRES_CLIENT_PACKAGE,
  pg_dump: POSTGRES_CLIENT_PACKAGE,
  pg_restore: POSTGRES_CLIENT_PACKAGE,
} satisfies Record<string, { conda: string; version?: RegExp } | { debian: string }>;

export type Tool = keyof typeof TOOL_PACKAGES;

/** Returns the program's path in KUBEBUILDER_ASSETS or the PATH. Otherwise micromamba installs it into .tools/. */
function findTool(name: Tool): string | undefined {
  const toolPackage = TOOL_PACKAGES[name];
  const path = findOnPath(name);
  const isUsable =
    path && (!('version' in toolPackage) || toolPackage.version.test(execFileSync(path, ['--version']).toString()));
  return isUsable ? path : 'conda' in toolPackage ? findInCondaEnvironment(name, toolPackage.conda) : undefined;
}

export function requireTool(name: Tool): string {
  const path = findTool(name);
  if (!path) throw new Error(getInstallHint(name));
  return path;
}

/** Defines a suite that requires `tools`. If one is missing, the suite is skipped with an install hint, or fails in CI. */
export function describeWithTools(tools: readonly Tool[], title: string, defineTests: () => void): void {
  const { describe, test } = globalThis as unknown as JestGlobals;
  const installHints = tools
    .filter((tool) => !findTool(tool))
    .map(getInstallHint)
    .join(' ');
  if (!installHints) return describe(title, defineTests);
  if (process.env.CI === 'true') return test(title, () => Promise.reject(new Error(installHints)));
  process.stderr.write(`Skipping "${title}". ${installHints}\n`);
  describe.skip(title, defineTests);
}

/** Importing @jest/globals would throw in the benchmark, which also imports this file. */
type DefineBlock = (title: string, defineTests: () => unknown) => void;
type JestGlobals = { describe: DefineBlock & { skip: DefineBlock }; test: DefineBlock };

function getInstallHint(name: Tool): string {
  const toolPackage = TOOL_PACKAGES[name];
  return 'conda' in toolPackage
    ? `${name} is missing: put it on the PATH or in KUBEBUILDER_ASSETS, or install micromamba, which then installs it.`
    : `${name} is missing: put it on the PATH (on Debian, "apt-get install ${toolPackage.debian}").`;
}

function findOnPath(name: string): string | undefined {
  const directories = [process.env.KUBEBUILDER_ASSETS, ...(process.env.PATH ?? '').split(delimiter)];
  return directories.flatMap((directory) => (directory ? join(directory, name) : [])).find((path) => existsSync(path));
}

function findInCondaEnvironment(name: string, spec: string): string | undefined {
  const prefix = join(REPOSITORY_ROOT, '.tools', spec.replace('=', '-'));
  const micromamba = findOnPath('micromamba');
  if (micromamba && !existsSync(prefix)) installCondaPackage(micromamba, spec, prefix);
  const path = join(prefix, 'bin', name);
  return existsSync(path) ? path : undefined;
}

/** Concurrent workers install into separate directories. The first to finish creates the symlink `prefix`. */
function installCondaPackage(micromamba: string, spec: string, prefix: string): void {
  mkdirSync(join(REPOSITORY_ROOT, '.tools'), { recursive: true });
  const stagingDirectory = mkdtempSync(`${prefix}.`);
  const target = join(stagingDirectory, 'env');
  process.stderr.write(`Installing ${spec} from conda-forge into .tools/\n`);
  try {
    const args = ['create', '--yes', '--quiet', '--prefix', target, '--override-channels', '-c', 'conda-forge', spec];
    execFileSync(micromamba, args, { stdio: 'pipe', timeout: 600_000 });
    symlinkSync(target, prefix);
  } catch (error) {
    rmSync(stagingDirectory, { recursive: true, force: true });
    if (!existsSync(prefix)) process.stderr.write(`${(error as Error).message}\n`);
  }
}
