// Installs the package as users do, from `npm pack` and from a git URL, and runs the demo from each.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Service } from '#test/service.js';

const runNpm = (cwd, ...args) => execFileSync('npm', [...args, '--loglevel=error'], { cwd, encoding: 'utf8' });

async function checkInstall(sourceName, getSource) {
  const directory = mkdtempSync(join(tmpdir(), 'modfleet-install-'));
  let demoService;
  try {
    runNpm(directory, 'install', '--prefix', directory, getSource(directory));
    demoService = await new Service(
      ['demo', '--port', '0'],
      {},
      join(directory, 'node_modules/.bin/modfleet'),
    ).waitUntilListening();
    const { targets: targetCount } = await demoService.get('/summary');
    assert(targetCount > 0, 'The demo has no targets');
    assert.match(await (await fetch(demoService.url)).text(), /<title>.*modfleet/);
    assert.equal(await demoService.stop(), 0);
    console.log(`Installed from ${sourceName}, the demo shows ${targetCount} targets.`);
  } finally {
    await demoService?.stop();
    rmSync(directory, { recursive: true, force: true });
  }
}

await checkInstall('npm pack', (directory) => {
  const tarballName = runNpm('.', 'pack', '--pack-destination', directory).trim().split('\n').at(-1);
  return join(directory, tarballName);
});
await checkInstall('a git URL', () => {
  const commit = execFileSync('git', ['rev-parse', 'HEAD'], { encoding: 'utf8' }).trim();
  return `git+${pathToFileURL('.')}#${commit}`;
});
