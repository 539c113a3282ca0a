import { ChangeButton } from '../changes/change-button';
import { cancelOf, requeueOf } from '../changes/message-changes';
import type { ChannelProps } from '../channel/tabs';
import { usePage } from '../context';
import { usePagedScan } from './use-paged-scan';
import { line } from '../words/text';
import { Stage } from './cells';
import { MessageList } from './message-list';

export function Held({ channel, stats }: ChannelProps) {
  const { words, format } = usePage();
  const scan = usePagedScan((call, params) => call('pending', { channel, ...params }));
  return (
    <MessageList
      channel={channel}
      place="active"
      scan={scan}
      total={stats.active}
      columns={(payload) => [
        {
          title: words.columns.state,
          size: 'time',
          cell: ({ stage, hung, heldMs }) => (
            <>
              <div>
                <Stage stage={stage} hung={hung} />
              </div>
              <div class="muted small">{words.message.heldFor(format.duration(heldMs))}</div>
            </>
          ),
        },
        {
          title: words.columns.payloadAndConsumer,
          cell: (held) => (
            <>
              <div class="code">{line(payload(held))}</div>
              <div class="muted small">
                {words.message.holder(line(held.consumer), held.deliveries, format.duration(held.idleMs))}
              </div>
            </>
          ),
        },
      ]}
      actions={(held) => (
        <>
          <ChangeButton change={requeueOf(words, channel, held)}>{words.verbs.requeue}</ChangeButton>
          <ChangeButton change={cancelOf(words, channel, held.messageId)}>
            {words.verbs.cancelRow}
          </ChangeButton>
        </>
      )}
    />
  );
}
