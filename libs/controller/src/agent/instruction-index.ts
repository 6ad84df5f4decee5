import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { compareByName } from '#fleet/collections.js';
import type { UpgradeInstruction } from '#fleet/upgrade/instructions.js';

/** The upgrade instructions of each cluster's targets. */
@Injectable()
export class InstructionIndex extends EventEmitter<{ changed: [cluster: string] }> {
  /** By cluster name, then by module name. */
  readonly #instructions = new Map<string, Map<string, UpgradeInstruction>>();

  /** In the order of the modules' names. */
  listInstructions(cluster: string): UpgradeInstruction[] {
    return [...(this.#instructions.get(cluster)?.values() ?? [])].sort(compareByName);
  }

  updateTarget(module: string, cluster: string, instruction: UpgradeInstruction | undefined): void {
    if (isDeepStrictEqual(this.#instructions.get(cluster)?.get(module), instruction)) return;
    const instructionsByModule = this.#instructions.getOrInsertComputed(cluster, () => new Map());
    if (instruction) instructionsByModule.set(module, instruction);
    else instructionsByModule.delete(module);
    if (instructionsByModule.size === 0) this.#instructions.delete(cluster);
    this.emit('changed', cluster);
  }
}
