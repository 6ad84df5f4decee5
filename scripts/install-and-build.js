// Runs `npm ci` if node_modules is missing or outdated, then the build scripts in the arguments (default: build).
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const buildScripts = process.argv.length > 2 ? process.argv.slice(2) : ['build'];
const getModifiedTime = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isInstalled = getModifiedTime('node_modules/.package-lock.json') >= getModifiedTime('package-lock.json');

if (!isInstalled) execSync('npm ci --include=dev --ignore-scripts --loglevel=error', { stdio: 'inherit' });
for (const script of buildScripts) execSync(`npm run --silent ${script}`, { stdio: 'inherit' });
