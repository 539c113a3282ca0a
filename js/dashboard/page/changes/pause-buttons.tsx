import type { Rest } from '../../../queue/types/adapter';
import { usePage } from '../context';
import { ChangeButton } from './change-button';

interface Props {
  channel: string;
  group?: string;
  paused?: boolean;
  rest?: Rest;
}

/** Two buttons, since one that toggles would undo a click with the next. Both work while `paused` is unknown. */
export function PauseButtons({ paused, rest, channel, group }: Props) {
  const { words } = usePage();
  const scope = group === undefined ? undefined : { group };
  const canEndRest = rest?.cause === 'retryLater' || rest?.cause === 'backoff';
  const button = (action: 'pause' | 'resume', outcome: string, look?: string) => (
    <ChangeButton
      change={{ channel, run: (call) => call(action, { channel, scope }).then(() => outcome) }}
      disabled={action === 'pause' ? paused : paused === false && !canEndRest}
      class={look}
    >
      {words.verbs[action]}
    </ChangeButton>
  );
  return (
    <>
      {button('pause', words.outcomes.paused)}
      {button('resume', words.outcomes.resumed, paused ? 'primary' : undefined)}
    </>
  );
}
