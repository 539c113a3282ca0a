// A signal whose handler has returned must still abort at its timeout, since work that was left running may watch it.
// Nearly all are garbage by then, so they are held weakly, as Node holds its own.
import { inCleanContext } from '../guest/async-context';
import { setTimer } from '../guest/clock';

const GRAIN_MS = 50;
const OWNER = Symbol('owner');

export interface SignalOwner {
  readonly timeoutAt: number;
  timeOut(): void;
}

type OwnedSignal = AbortSignal & { [OWNER]?: SignalOwner };

/** By the time when they abort. */
const watched = new Map<number, WeakRef<OwnedSignal>[]>();

/** For a signal with no listener. */
export function abortLate(signal: OwnedSignal, owner: SignalOwner): void {
  signal[OWNER] = owner;
  const at = Math.ceil(owner.timeoutAt / GRAIN_MS) * GRAIN_MS;
  const signals = watched.get(at) ?? [];
  if (signals.push(new WeakRef(signal)) > 1) return;
  watched.set(at, signals);
  setTimer(at, () => {
    watched.delete(at);
    for (const weak of signals) inCleanContext(() => weak.deref()?.[OWNER]?.timeOut());
  });
}
