/** A spec's directory selects its tier. test/conformance has its own configuration, and any other spec is a unit test. */
const TIER_ROOTS = {
  unit: ['apps', 'libs', 'test'],
  integration: ['test/integration'],
  e2e: ['test/e2e'],
};

/** @type {import('jest').Config} */
export default {
  projects: Object.entries(TIER_ROOTS).map(([tier, roots]) => ({
    displayName: tier,
    roots: roots.map((root) => `<rootDir>/${root}`),
    testRegex: String.raw`\.spec\.ts$`,
    testPathIgnorePatterns: tier === 'unit' ? ['<rootDir>/test/(integration|e2e|conformance)/'] : [],
    runtime: '<rootDir>/test/jest/runtime.js',
    testEnvironment: '<rootDir>/test/jest/environment.js',
    transform: { [String.raw`\.ts$`]: '@swc/jest' },
    moduleNameMapper: {
      [String.raw`^#test/(.*)\.js$`]: '<rootDir>/test/support/$1',
      [String.raw`^#(agent|hub)/(.*)\.js$`]: '<rootDir>/apps/$1/src/$2',
      [String.raw`^#(\w+)/(.*)\.js$`]: '<rootDir>/libs/$1/src/$2',
      [String.raw`^(\.\.?/.*?)(\.js)?$`]: '$1',
    },
  })),
  globalSetup: './test/jest/global-setup.js',
  testSequencer: './test/jest/sequencer.js',
  testTimeout: 120_000,
  // More workers than cores: end-to-end specs spend most of their time waiting for timeouts and other processes.
  // With still more, each spec takes longer, and its idle servers use CPU time for that long.
  maxWorkers: 5,
  workerIdleMemoryLimit: '1GB',
  // On a busy machine, a worker takes longer than the default of 500 ms to exit.
  workerGracefulExitTimeout: 5000,
};
