import { once } from 'node:events';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runUntilSignal } from '#hub/process-signals.js';
import type { ConnectionOptions } from '../client/connection.js';
import { printLines } from '../client/output.js';
import { RestClient } from '../client/rest.js';
import { printNote } from '../client/terminal.js';
import { openBrowser } from './browser.js';
import { DashboardProxy } from './proxy.js';

interface DashboardOptions extends ConnectionOptions {
  port: number;
  open: boolean;
}

export async function runDashboard(options: DashboardOptions): Promise<void> {
  const client = new RestClient(options);
  // Reports a connection or permission error in the terminal, before a browser opens.
  await client.get(['summary']);
  const proxy = new DashboardProxy(await client.getEndpoint());
  await runUntilSignal(async (signal) => {
    const url = await proxy.listen(options.port);
    try {
      await using directory = await mkdtempDisposable(join(tmpdir(), 'modfleet-'));
      printLines([url]);
      printNote('This URL uses your credentials until the command exits. Press Ctrl-C to exit.');
      if (options.open) await openBrowser(url, directory.path);
      if (!signal.aborted) await once(signal, 'abort');
    } finally {
      proxy.close();
    }
  });
}
