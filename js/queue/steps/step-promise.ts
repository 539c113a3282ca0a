// Tells whether anybody still awaits a step. Only a wait that is awaited parks its message, and one that has lost a
// race must take neither a notification nor a cancel.
//
// By the language's rules, `await` reads a promise's `constructor`, and so does `Promise.race` before it calls `then`.
// A race gives all its members the same two functions, and `Promise.all` the same one for a rejection. So once one
// member has called such a function, the others are awaited there no more.

type Handler = ((value: never) => unknown) | null | undefined;

/** By a function that settles another promise: what each member that has it does when it is called. */
const members = new WeakMap<object, (() => void)[]>();
let isInThen = false;

export class StepPromise<Value = unknown> extends Promise<Value> {
  /** Hears when it begins to be awaited, and when it ceases to. */
  onChange: ((isAwaited: boolean) => void) | undefined;
  #takers = 0;
  #hasBeenRead = false;

  static {
    Object.defineProperty(this.prototype, 'constructor', {
      get(this: object) {
        if (!isInThen && #takers in this) {
          this.#hasBeenRead = true;
          this.#count(1);
        }
        return Promise;
      },
    });
  }

  // oxlint-disable-next-line no-thenable
  override then<Next = Value, Other = never>(
    resolved?: ((value: Value) => Next | PromiseLike<Next>) | null,
    rejected?: ((reason: unknown) => Other | PromiseLike<Other>) | null,
  ): Promise<Next | Other> {
    const settlers = ([resolved, rejected] as Handler[]).filter(isSettler);
    if (!(settlers.length > 0 && this.#hasBeenRead)) this.#count(1);
    this.#hasBeenRead = false;
    let counts = true;
    const setCounts = (value: boolean): void => {
      if (counts !== value) this.#count(value ? 1 : -1);
      counts = value;
    };
    if (settlers.length === 0) {
      // It counts for as long as what comes of it is awaited.
      const next = new StepPromise<Next | Other>((resolve, reject) => {
        this.#listen(resolved, rejected).then(resolve, reject);
      });
      next.onChange = setCounts;
      return next;
    }
    for (const settler of settlers) {
      if (!members.has(settler)) members.set(settler, []);
      members.get(settler)!.push(() => setCounts(false));
    }
    const decide = (settler: Handler) => () =>
      members
        .get(settler!)
        ?.splice(0)
        .forEach((leave) => leave());
    void this.#listen(decide(resolved), decide(rejected));
    return this.#listen(resolved, rejected);
  }

  /** So that its rejection does not end the process. */
  markHandled(): void {
    void this.#listen(undefined, () => {});
  }

  #listen<Next, Other>(
    resolved: ((value: Value) => Next | PromiseLike<Next>) | null | undefined,
    rejected: ((reason: unknown) => Other | PromiseLike<Other>) | null | undefined,
  ): Promise<Next | Other> {
    isInThen = true;
    const next = super.then(resolved, rejected);
    isInThen = false;
    return next;
  }

  #count(change: number): void {
    const wasAwaited = this.#takers > 0;
    this.#takers += change;
    if (wasAwaited !== this.#takers > 0) this.onChange?.(!wasAwaited);
  }
}

/** One of the functions that the engine makes for settling a promise. A user's own may be shared for any reason. */
function isSettler(handler: Handler): handler is NonNullable<Handler> {
  return (
    typeof handler === 'function' &&
    handler.name === '' &&
    Function.prototype.toString.call(handler).includes('[native code]')
  );
}
