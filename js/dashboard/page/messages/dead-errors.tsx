import type { DeadError } from '../../../queue/types/adapter';
import { ChangeButton } from '../changes/change-button';
import { changeOf } from '../changes/message-changes';
import type { ChannelProps } from '../parts/channel-props';
import { useMayChange } from '../changes/may-change';
import { usePage } from '../context';
import { Link } from '../parts/link';
import { MergedList } from '../parts/merged-list';
import { When } from '../parts/time';
import { line } from '../words/text';

/** The dead letters, counted by their error. */
export function DeadErrors({ channel, stats }: ChannelProps) {
  const { words, format } = usePage();
  const { columns } = words;
  const mayChange = useMayChange();
  const changes = ({ error }: { error: string }) =>
    (['replay', 'purge'] as const).map((verb) => (
      <ChangeButton key={verb} change={changeOf(words, verb, channel, { error })}>
        {words.verbs[verb]}
      </ChangeButton>
    ));
  return (
    <MergedList<DeadError>
      read={(call, after) => call('browseErrors', { channel, after })}
      keyOf={({ error }) => error}
      combine={(a, b) => ({
        error: a.error,
        count: a.count + b.count,
        firstAt: Math.min(a.firstAt, b.firstAt),
        lastAt: Math.max(a.lastAt, b.lastAt),
      })}
      compare={(a, b) => b.count - a.count}
      most={1000}
      total={stats.dead}
      caption={words.list.byError}
      empty={words.list.empty.dead}
      columns={[
        {
          title: words.message.error,
          cell: ({ error }) => (
            <Link class="name" to={{ channel, tab: 'dead', error }} title={line(error)}>
              {line(error)}
            </Link>
          ),
        },
        { title: columns.count, size: 'number', cell: ({ count }) => <b>{format.count(count)}</b> },
        { title: columns.first, size: 'time', cell: ({ firstAt }) => <When at={firstAt} /> },
        { title: columns.last, size: 'time', cell: ({ lastAt }) => <When at={lastAt} /> },
      ]}
      actions={mayChange ? changes : undefined}
    />
  );
}
