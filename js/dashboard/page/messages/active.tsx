import { ChangeButton } from '../changes/change-button';
import { cancelOf, requeueOf } from '../changes/message-changes';
import type { ChannelProps } from '../parts/channel-props';
import { usePage } from '../context';
import { usePagedScan } from './use-paged-scan';
import { line } from '../words/text';
import { Stage } from './cells';
import { MessageList } from './message-list';

export function Active({ channel, stats }: ChannelProps) {
  const { words, format } = usePage();
  const scan = usePagedScan(channel, 'active');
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
              <div class="muted small">{words.message.activeFor(format.duration(heldMs))}</div>
            </>
          ),
        },
        {
          title: words.columns.payloadAndConsumer,
          cell: (message) => (
            <>
              <div class="code">{line(payload(message))}</div>
              <div class="muted small">
                {words.message.holder(
                  line(message.consumer),
                  message.deliveries,
                  format.duration(message.idleMs),
                )}
              </div>
            </>
          ),
        },
      ]}
      actions={(message) => (
        <>
          <ChangeButton change={requeueOf(words, channel, message)}>{words.verbs.requeue}</ChangeButton>
          <ChangeButton change={cancelOf(words, channel, message.messageId)}>
            {words.verbs.cancelRow}
          </ChangeButton>
        </>
      )}
    />
  );
}
