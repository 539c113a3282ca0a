import { ChangeButton } from '../changes/change-button';
import { cancelOf } from '../changes/message-changes';
import { notifyOf } from '../changes/notification';
import { usePage } from '../context';
import type { ChannelProps } from '../parts/channel-props';
import { line } from '../words/text';
import { Due, PayloadCell } from './cells';
import { MessageList } from './message-list';
import { usePagedScan } from './use-paged-scan';

export function Parked({ channel, stats }: ChannelProps) {
  const { words, format } = usePage();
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
        {
          title: steps.waitsFor,
          cell: ({ waits, parkedAt }) => {
            const all = waits.map(({ kind, name, event }) => steps.waits[kind](line(event ?? name)));
            return (
              <>
                <div title={all.join('\n')}>{all.join(' · ')}</div>
                <div class="muted small">{steps.since(format.dateTime(parkedAt))}</div>
              </>
            );
          },
        },
        { title: words.message.due, size: 'time', cell: ({ dueAt }) => (dueAt ? <Due at={dueAt} /> : '–') },
        { title: words.message.payload, cell: (item) => <PayloadCell text={payload(item)} of={item} /> },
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
