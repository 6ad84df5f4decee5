import { join } from 'node:path';

/** Sets the variables that reduce the CPU time of the workers, and of the programs that they spawn. */
export default function setProcessEnvironment({ rootDir }) {
  process.env.NODE_COMPILE_CACHE = join(rootDir, 'node_modules', '.cache', 'node-compile');
  // Jest forks its workers with these flags. A worker's heap reaches hundreds of MiB, so early collections free little.
  process.execArgv.push('--min-semi-space-size=32', '--initial-old-space-size=512', '--single-threaded-gc');
  // A test's service exits before the optimizing compilers and V8's background threads save more time than they cost.
  process.env.MODFLEET_TEST_V8_FLAGS = '--max-opt=1 --single-threaded --initial-old-space-size=128';
  // The workers keep every core busy, so a Go program's additional threads only spin and wake each other.
  process.env.GOMAXPROCS = '1';
  process.env.GOGC = '400';
}
