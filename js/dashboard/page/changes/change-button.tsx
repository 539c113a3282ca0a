import { useState } from 'preact/hooks';
import { usePage } from '../context';
import type { Change } from './change';
import { useMayChange } from './may-change';

/** Covers a double tap and a bouncing key, which browsers do not count as they do clicks. */
const REST_MS = 1000;

export function isRepeatedClick(event: MouseEvent): boolean {
  return event.detail > 1;
}

interface Props {
  change: Change;
  disabled?: boolean;
  class?: string;
  children: string;
}

/** Makes its change once, however it is clicked. It is never truly `disabled`, which would drop the focus. */
export function ChangeButton({ change, disabled = false, class: look, children }: Props) {
  const { perform } = usePage();
  const [busy, setBusy] = useState(false);
  if (!useMayChange()) return null;

  async function press(event: MouseEvent): Promise<void> {
    if (busy || disabled || isRepeatedClick(event)) return;
    setBusy(true);
    if (await perform(change)) setTimeout(() => setBusy(false), REST_MS);
    else setBusy(false);
  }

  return (
    <button
      type="button"
      class={look ?? (change.question?.danger ? 'danger' : undefined)}
      aria-disabled={busy || disabled}
      onClick={press}
    >
      {children}
    </button>
  );
}
