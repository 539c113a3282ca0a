import type { ChannelProps } from '../parts/channel-props';
import { usePage } from '../context';
import { usePagedScan } from './use-paged-scan';
import { Due, PayloadCell } from './cells';
import { MessageList } from './message-list';

export function Delayed({ channel, stats }: ChannelProps) {
  const { words } = usePage();
  const scan = usePagedScan(channel, 'delayed');
  return (
    <MessageList
      channel={channel}
      place="delayed"
      scan={scan}
      total={stats.delayed}
      verbs={['runNow', 'remove']}
      columns={(payload) => [
        { title: words.message.due, size: 'time', cell: ({ dueAt }) => <Due at={dueAt} /> },
        { title: words.message.payload, cell: (item) => <PayloadCell text={payload(item)} of={item} /> },
      ]}
    />
  );
}
