import type { ParkedMessage } from '../../../queue/types/channel';
import { ChangeButton } from '../changes/change-button';
import { cancelOf } from '../changes/message-changes';
import { notifyOf } from '../changes/notification';
import { usePage, useRedisNow } from '../context';
import type { ChannelProps } from '../parts/channel-props';
import { When } from '../parts/time';
import { line } from '../words/text';
import { GroupAndPayload } from './cells';
import { MessageList } from './message-list';
import { usePagedScan } from './use-paged-scan';

export function Parked({ channel, stats }: ChannelProps) {
  const { words } = usePage();
  const { steps } = words;
  const scan = usePagedScan(channel, 'parked');
  return (
    <MessageList
      channel={channel}
      place="parked"
      scan={scan}
      total={stats.parked}
      verbs={['wake']}
      columns={(payload) => [
        { title: steps.since, size: 'time', cell: ({ parkedAt }) => <When at={parkedAt} /> },
        {
          title: steps.waitsAndPayload,
          cell: (item) => (
            <>
              <Waits waits={item.waits} />
              <GroupAndPayload group={item.group} text={payload(item)} />
            </>
          ),
        },
      ]}
      actions={({ messageId, waits }) => (
        <>
          <ChangeButton change={notifyOf(words, channel, messageId, waits)}>
            {words.verbs.notifyRow}
          </ChangeButton>
          <ChangeButton change={cancelOf(words, channel, messageId, true)}>
            {words.verbs.cancelRow}
          </ChangeButton>
        </>
      )}
    />
  );
}

function Waits({ waits }: Pick<ParkedMessage, 'waits'>) {
  const { words, format } = usePage();
  const now = useRedisNow();
  const distance = (at: number) =>
    words.time[at > now ? 'within' : 'overdue'](format.roughDuration(Math.max(1000, Math.abs(at - now))));
  const all = waits.map(({ kind, name, event, dueAt }) => {
    const what = words.steps.waits[kind](line(event ?? name));
    return dueAt === undefined
      ? what
      : `${what} (${kind === 'waitFor' ? words.steps.timeout(distance(dueAt)) : distance(dueAt)})`;
  });
  return <div title={all.join('\n')}>{all.join(' · ')}</div>;
}
