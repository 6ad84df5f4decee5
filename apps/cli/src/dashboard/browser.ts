import { spawn } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { printWarning } from '../client/terminal.js';

const OPEN_COMMANDS: Partial<Record<NodeJS.Platform, string>> = { darwin: 'open', win32: 'explorer' };

/**
 * Opens `url` through a redirect page in the private `directory`, because other local users can read a process's
 * arguments.
 */
export async function openBrowser(url: string, directory: string): Promise<void> {
  const file = join(directory, 'dashboard.html');
  await writeFile(file, `<!doctype html><meta http-equiv="refresh" content="0; url=${url}">\n`, { mode: 0o600 });
  const command = process.env.BROWSER || (OPEN_COMMANDS[process.platform] ?? 'xdg-open');
  spawn(command, [file], { stdio: 'ignore', detached: true })
    .on('error', () => printWarning(`Cannot run ${command}: open the URL in a browser`))
    .unref();
}
