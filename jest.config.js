export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  // An inline source map would be most of the text that is compiled.
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'esnext' }, sourceMaps: true }] },
  // Zod would load its messages in 60 languages for every test file. It imports the English ones apart from these.
  moduleNameMapper: { '^\\.\\./locales/index\\.js$': '<rootDir>/node_modules/zod/v4/locales/en.js' },
  testEnvironment: '<rootDir>/test/support/context.cjs',
  globalSetup: '<rootDir>/test/support/fast-node.ts',
  testSequencer: '<rootDir>/test/support/longest-first.js',
  setupFiles: ['<rootDir>/test/support/environment.ts'],
  // Only a guard against hangs: no test asserts on speed.
  testTimeout: 180_000,
  // One more than two cores, since many tests wait for a control plane or a process.
  maxWorkers: 3,
  // A worker keeps the modules of all its files. Freeing them at its exit takes longer than jest's half a second.
  workerGracefulExitTimeout: 10_000,
};
