/** Runs a call into the user's meter or tracer, whose faults must never decide a message's outcome. */
export function guarded<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
