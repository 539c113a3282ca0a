// Node compares each new listener of a signal with all that it has, so the calls that share one share a listener.
const callbacksBySignal = new WeakMap<EventTarget, Set<() => void>>();

function callAll(this: AbortSignal): void {
  callbacksBySignal.get(this)?.forEach((callback) => callback());
}

/** Returns what removes the callback. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = callbacksBySignal.get(signal) ?? new Set();
  if (callbacks.size === 0) signal.addEventListener('abort', callAll);
  callbacksBySignal.set(signal, callbacks.add(callback));
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) signal.removeEventListener('abort', callAll);
  };
}
