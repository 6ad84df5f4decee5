/** The shared set-up of the rollout specs. `startEnvironment` reassigns both exported bindings. */
import { MemoryEnvironment } from './memory-environment.js';
import { ModuleClient } from './module-client.js';

export let environment: MemoryEnvironment;
/** The client of the module `gpu`. */
export let module: ModuleClient;

export async function startEnvironment(...args: Parameters<typeof MemoryEnvironment.start>): Promise<void> {
  environment = await MemoryEnvironment.start(...args);
  module = new ModuleClient(environment, 'gpu');
}

export const stopEnvironment = (): Promise<void> => environment[Symbol.asyncDispose]();

export const advanceClock = (durationMs: number): Promise<void> => environment.clock.advance(durationMs);
