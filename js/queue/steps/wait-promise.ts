/** A promise that tells when somebody first awaits it, since only a wait that is awaited parks its message. */
export class WaitPromise extends Promise<unknown> {
  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  onAwait: (() => void) | undefined;

  // oxlint-disable-next-line no-thenable
  override then<Value, Other = never>(
    resolved?: ((value: unknown) => Value | PromiseLike<Value>) | null,
    rejected?: ((reason: unknown) => Other | PromiseLike<Other>) | null,
  ): Promise<Value | Other> {
    this.onAwait?.();
    this.onAwait = undefined;
    return super.then(resolved, rejected);
  }
}
