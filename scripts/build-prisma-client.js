// Emits the contract of prisma/schema.prisma, and bundles it with Prisma's runtime as `#prisma`.
import { execSync } from 'node:child_process';
import { globSync, rmSync, statSync } from 'node:fs';

const INPUT_PATHS = globSync(['prisma/*', 'package-lock.json', 'scripts/build-prisma-client.js']);
const OUTPUT_PATHS = ['libs/store/src/generated/contract.json', 'dist/prisma/client.js'];

const getModifiedTime = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
// The build takes several seconds, and precedes every test run.
if (Math.max(...INPUT_PATHS.map(getModifiedTime)) < Math.min(...OUTPUT_PATHS.map(getModifiedTime))) process.exit();

rmSync('libs/store/src/generated', { recursive: true, force: true });
execSync('prisma contract emit --config prisma/prisma.config.ts', {
  // The output is shown only in the error of a failed run.
  stdio: 'pipe',
  env: { ...process.env, PRISMA_DISABLE_TELEMETRY: '1' },
});

// The bundle uses less memory than the packages, and keeps Prisma's toolchain out of the production dependencies.
const { build } = await import('vite');
await build({
  logLevel: 'warn',
  publicDir: false,
  ssr: { noExternal: true, external: ['pg'] },
  build: { ssr: 'prisma/client.ts', outDir: 'dist/prisma', license: { fileName: 'LICENSES.md' } },
});
