// Cells that several lists have.
import type { GroupAndPriority, PendingMessage } from '../../../queue/types/adapter';
import { usePage, useRedisNow } from '../context';
import { Badge } from '../parts/badge';
import { Link } from '../parts/link';
import { When } from '../parts/time';
import { line } from '../words/text';

/** A consumer moves what is due within a second or so. */
const OVERDUE_MS = 3000;

export function Due({ at }: { at: number }) {
  const { words, format } = usePage();
  const lateMs = useRedisNow() - at;
  if (lateMs < OVERDUE_MS) return <When at={at} />;
  return (
    <>
      <div>{format.dateTime(at)}</div>
      <div class="toned red">{words.time.overdue(format.roughDuration(lateMs))}</div>
    </>
  );
}

export function Stage({ stage, hung }: Pick<PendingMessage, 'stage' | 'hung'>) {
  const { states } = usePage().words.message;
  if (hung) return <Badge tone="red">{states.hung}</Badge>;
  return <Badge tone={stage === 'readAhead' ? 'blue' : 'green'}>{states[stage ?? 'active']}</Badge>;
}

/** A parent or a child, which may be in another channel. */
export function Relative({ channel, messageId }: { channel: string; messageId: string }) {
  return <Link to={{ channel, message: messageId }}>{`${line(channel)} / ${line(messageId)}`}</Link>;
}

/** The second line of a cell whose first says more. */
export function GroupAndPayload({ group, text }: { group?: string; text: string }) {
  const { message } = usePage().words;
  return (
    <div class="code muted">
      {group !== undefined && `${message.group} ${line(group)} · `}
      {line(text)}
    </div>
  );
}

/** A payload on one line, over what else tells the message from others. */
export function PayloadCell({ text, of }: { text: string; of: GroupAndPriority & { retried?: number } }) {
  const { message } = usePage().words;
  const traits = [
    of.group && `${message.group} ${line(of.group)}`,
    of.priority && `${message.priority} ${of.priority}`,
    of.retried && message.retry(of.retried),
  ];
  return (
    <>
      <div class="code">{line(text)}</div>
      <div class="muted small">{traits.filter(Boolean).join(' · ')}</div>
    </>
  );
}
