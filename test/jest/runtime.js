import { readFileSync } from 'node:fs';
import { createRequire, registerHooks } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import JestRuntime from 'jest-runtime';
import { setJestGlobals } from './globals.js';

// Fewer major garbage collections reduce a worker's CPU time.
setFlagsFromString('--heap-growing-percent=200');

const require = createRequire(import.meta.url);
const sourceMapPathsByUrl = new Map();
let moduleHooks;

/** Makes Node load TypeScript files with Jest's `moduleNameMapper` and `transform`. */
function registerTypeScriptHooks(resolver, transformer, coverageOptions) {
  return registerHooks({
    resolve(specifier, context, nextResolve) {
      if (!context.parentURL?.endsWith('.ts')) return nextResolve(specifier, context);
      if (specifier === '@jest/globals')
        return { url: new URL('globals.js', import.meta.url).href, shortCircuit: true };
      const path = resolver.resolveStubModuleName(fileURLToPath(context.parentURL), specifier);
      return path ? { url: pathToFileURL(path).href, shortCircuit: true } : nextResolve(specifier, context);
    },
    load(url, context, nextLoad) {
      if (!url.endsWith('.ts')) return nextLoad(url, context);
      const path = fileURLToPath(url);
      const options = { ...coverageOptions, supportsStaticESM: true };
      const { code, sourceMapPath } = transformer.transform(path, options, readFileSync(path, 'utf8'));
      sourceMapPathsByUrl.set(url, sourceMapPath);
      return { format: 'module', source: code, shortCircuit: true };
    },
  });
}

/**
 * Imports specs with Node's own loader, so that a worker evaluates and optimizes each module once. Jest's runtime does
 * both again for each spec.
 */
export default class NativeRuntime extends JestRuntime {
  constructor(config, environment, resolver, transformer, fileCache, coverageOptions, ...rest) {
    super(config, environment, resolver, transformer, fileCache, coverageOptions, ...rest);
    moduleHooks ??= registerTypeScriptHooks(resolver, transformer, coverageOptions);
  }

  /** Loads jest-circus's entry point, which creates a spec's state when it is evaluated. */
  requireInternalModule(path) {
    delete require.cache[path];
    return require(path);
  }

  unstable_shouldLoadAsEsm() {
    return true;
  }

  unstable_importModule(path) {
    setJestGlobals(this.requireModuleOrMock(path, '@jest/globals'));
    return import(pathToFileURL(path).href);
  }

  getSourceMaps() {
    return sourceMapPathsByUrl;
  }

  /** Keeps the real `process.getBuiltinModule`. */
  installGetBuiltinModule() {}
}
