import { Fifo } from './fifo.js';

/** One FIFO per flow, dequeued round-robin, so that a flow with many items starves no other. */
export class FairQueue<T> {
  private readonly itemsByFlow = new Map<string, Fifo<T>>();
  private readonly flowOrder = new Fifo<string>();
  /** By flow: the number of `acquireSlot` calls that have no `releaseSlot` yet. */
  private readonly usedSlotCounts = new Map<string, number>();
  /** The flows that have left `flowOrder`, because they had no free slot in their turn. */
  private readonly blockedFlows = new Set<string>();

  constructor(private readonly slotsPerFlow = Infinity) {}

  /** Ignores the items of blocked flows. */
  get isEmpty(): boolean {
    return this.flowOrder.isEmpty;
  }

  push(item: T, flow: string): void {
    const items = this.itemsByFlow.getOrInsertComputed(flow, () => {
      this.flowOrder.push(flow);
      return new Fifo();
    });
    items.push(item);
  }

  shift(): T | undefined {
    for (let flow = this.flowOrder.shift(); flow !== undefined; flow = this.flowOrder.shift()) {
      if ((this.usedSlotCounts.get(flow) ?? 0) >= this.slotsPerFlow) {
        this.blockedFlows.add(flow);
        continue;
      }
      const items = this.itemsByFlow.get(flow)!;
      const item = items.shift();
      if (items.isEmpty) this.itemsByFlow.delete(flow);
      else this.flowOrder.push(flow);
      // The FIFO was already empty if `shiftFlow` drained it.
      if (item !== undefined) return item;
    }
    return undefined;
  }

  /** Dequeues from `flow` without affecting the round-robin order. */
  shiftFlow(flow: string): T | undefined {
    return this.itemsByFlow.get(flow)?.shift();
  }

  acquireSlot(flow: string): void {
    this.usedSlotCounts.set(flow, (this.usedSlotCounts.get(flow) ?? 0) + 1);
  }

  releaseSlot(flow: string): void {
    const usedSlotCount = this.usedSlotCounts.get(flow)! - 1;
    if (usedSlotCount === 0) this.usedSlotCounts.delete(flow);
    else this.usedSlotCounts.set(flow, usedSlotCount);
    if (this.blockedFlows.delete(flow)) this.flowOrder.push(flow);
  }
}
