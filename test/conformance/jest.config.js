import baseConfig from '../../jest.config.js';

/** @type {import('jest').Config} */
export default {
  ...baseConfig.projects[0],
  displayName: 'conformance',
  rootDir: '../..',
  roots: ['<rootDir>/test/conformance'],
  testPathIgnorePatterns: [],
  testTimeout: 600_000,
  maxConcurrency: 12,
  verbose: true,
};
