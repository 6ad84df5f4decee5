import { defineConfig } from 'vite';

/** Optional packages that Nest and pg try to load, and that are not installed. */
const UNUSED_PACKAGES = [
  /^@nestjs\/(microservices|websockets|platform-express|platform-socket)/,
  /^class-(transformer|validator)/,
  '@fastify/view',
  'pg-native',
];

// Bundled, the service loads in 60% of the time, and has a smaller heap. The subpath import #service resolves to it.
export default defineConfig({
  logLevel: 'warn',
  publicDir: false,
  ssr: { noExternal: true },
  build: {
    ssr: true,
    outDir: 'dist/apps/hub/bundle',
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: {
      input: Object.fromEntries(
        ['serve', 'demo', 'config/settings'].map((name) => [name, `dist/apps/hub/src/${name}.js`]),
      ),
      // The CLI shares the `ServiceError` class, and swagger-ui-dist locates its own files.
      external: [/\/service-error\.js$/, /^swagger-ui-dist/, ...UNUSED_PACKAGES],
      output: {
        // Nest identifies some providers by their class names.
        keepNames: true,
        // V8 keeps the source in memory, at two bytes a character unless it is ASCII. LICENSES.md has the notices.
        charset: 'ascii',
        comments: false,
        // Chunks have the same directory depth as apps/hub/src, because `DASHBOARD_DIRECTORY` is a relative path.
        chunkFileNames: '[name]-[hash].js',
      },
    },
  },
});
