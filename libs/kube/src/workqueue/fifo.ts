interface ListNode<T> {
  value: T;
  nextNode?: ListNode<T>;
}

/** A linked-list queue. `shift` takes constant time, unlike removing the first element of a large array or Set. */
export class Fifo<T> {
  private head?: ListNode<T>;
  private tail?: ListNode<T>;

  get isEmpty(): boolean {
    return !this.head;
  }

  push(value: T): void {
    const node = { value, nextNode: undefined };
    if (this.tail) this.tail.nextNode = node;
    else this.head = node;
    this.tail = node;
  }

  shift(): T | undefined {
    const node = this.head;
    this.head = node?.nextNode;
    if (!this.head) this.tail = undefined;
    return node?.value;
  }
}
