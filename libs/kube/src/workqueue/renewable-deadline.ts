import type { Clock, Timer } from './clock.js';

/**
 * A deadline that expires `durationMs` after its last renewal. `isValid` reads the monotonic clock on every call, so a
 * process that resumes from suspension detects the expiry before any timer has fired.
 */
export class RenewableDeadline {
  private expiryTime = -Infinity;
  private wasValid = false;
  private expiryTimer?: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly durationMs: number,
    private readonly onChange: (isValid: boolean) => void,
  ) {}

  get isValid(): boolean {
    return this.clock.monotonicNow() < this.expiryTime;
  }

  /** @param requestTime When the renewing request was sent, in monotonic time. Its response may have been delayed. */
  renewDeadline(requestTime: number): void {
    // Reports an expiry whose timer has not fired yet.
    this.notifyIfChanged();
    this.expiryTime = requestTime + this.durationMs;
    this.notifyIfChanged();
  }

  expireDeadline(): void {
    this.expiryTime = -Infinity;
    this.notifyIfChanged();
  }

  private notifyIfChanged(): void {
    const { isValid, clock } = this;
    this.expiryTimer?.cancel();
    if (isValid)
      this.expiryTimer = clock.setTimeout(() => this.notifyIfChanged(), this.expiryTime - clock.monotonicNow());
    if (isValid === this.wasValid) return;
    this.wasValid = isValid;
    this.onChange(isValid);
  }
}
