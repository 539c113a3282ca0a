import { usePage } from '../context';
import { Unread } from '../parts/problem';
import { Table } from '../parts/table';
import { When } from '../parts/time';
import { usePoll } from '../reading/use-poll';
import { line } from '../words/text';
import type { ChannelProps } from '../parts/channel-props';

/** Who changed what, from any dashboard or the command. */
export function ChangeLog({ channel }: ChannelProps) {
  const { columns, changes } = usePage().words;
  const { value, problem } = usePoll([channel], (call) => call('changes', { channel }));
  if (!value) return <Unread problem={problem} />;
  const wrapped = (text: string) => (
    <span class="name" title={line(text)}>
      {line(text)}
    </span>
  );
  return (
    <Table
      items={value}
      keyOf={(entry) => JSON.stringify(entry)}
      empty={<p class="placeholder">{changes.none}</p>}
      columns={[
        { title: columns.when, size: 'time', cell: ({ at }) => <When at={at} /> },
        { title: columns.who, size: 'state', cell: ({ by }) => wrapped(by) },
        { title: columns.change, cell: ({ change }) => wrapped(change) },
      ]}
    />
  );
}
