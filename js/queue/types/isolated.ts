import type { MessageContext } from './adapter';

export interface IsolatedOptions {
  /**
   * A child is killed when its resident memory, heap and buffers alike, has grown by this many MiB since before it
   * loaded the module. At least 16. There is no limit by default.
   */
  maxMemoryMb?: number | undefined;
  /** How long a child has from the abort of its `signal` until it is killed. 1,000 by default. */
  grace?: number | undefined;
  /** How long a child without work stays. 30,000 by default. */
  idleTimeout?: number | undefined;
  /** How long a child may take to load the module. 60,000 by default. */
  loadTimeout?: number | undefined;
}

/** What a handler gets in a child process. */
export type IsolatedContext = Omit<MessageContext, 'step'>;

/** The default export of an isolated module. Its result reaches the parent as JSON. */
export type IsolatedHandler<Message = unknown, Result = unknown> = (
  message: Message,
  context: IsolatedContext,
) => Result | PromiseLike<Result>;
