/** Runs `cleanUp` after the test, once its adapters have closed. */
export function afterAdapters(t, cleanUp) {
  // Hooks run in the order in which they were added. One that a hook adds runs last.
  t.after(() => t.after(cleanUp));
}

/** Ends a server or a topology in that way, and returns it. */
export function disposeAfter(t, resource) {
  afterAdapters(t, () => resource.dispose());
  return resource;
}
