import type { ComponentChildren } from 'preact';
import type { Place } from '../../protocol';
import { ChangeButton } from '../changes/change-button';
import { changeOf } from '../changes/message-changes';
import type { OneMessage, Target, Verb } from '../changes/message-changes';
import { useMayChange } from '../changes/may-change';
import { usePage } from '../context';
import { Link } from '../parts/link';
import { CursorPager } from '../parts/pager';
import { Unread } from '../parts/problem';
import { ScanStatus } from '../parts/scan-status';
import { SearchBox } from '../parts/search-box';
import { Table } from '../parts/table';
import type { Column } from '../parts/table';
import { line } from '../words/text';
import { RowDetails } from './message-details';
import { previewer } from './previews';
import type { PagedScan } from './use-paged-scan';
import { useTicks } from './use-ticks';

interface Props<Item> {
  channel: string;
  place: Place;
  scan: PagedScan<Item>;
  /** How many messages the place has. */
  total: number;
  /** Those after the message's id. `payload` gives the telling part of one. */
  columns(payload: (item: Item) => string): Column<Item>[];
  /** Changes that apply to one message, to the ticked ones and to all. */
  verbs?: Verb[];
  actions?(item: Item): ComponentChildren;
}

/** A page of messages, with their search, their changes and their details. */
export function MessageList<Item extends OneMessage & { content?: string | null }>(props: Props<Item>) {
  const { channel, place, scan, total, actions } = props;
  const verbs = (useMayChange() && props.verbs) || [];
  const { words, amend } = usePage();
  const { found, filter } = scan;
  const items = found?.items ?? [];
  const ticks = useTicks(
    scan.subject,
    items.map(({ id }) => id),
  );
  const payloads = items.map(({ content }) => content ?? 'null');
  const preview = previewer(payloads, filter.search);

  const button = (verb: Verb, target: Target, label: string, disabled = false) => (
    <ChangeButton key={verb} change={changeOf(words, verb, channel, target)} disabled={disabled}>
      {label}
    </ChangeButton>
  );

  function bulkButton(verb: Verb) {
    const { all, matching, ticked } = words.bulk[verb];
    if (ticks.ids.length > 0) return button(verb, { ids: ticks.ids }, ticked(ticks.ids.length));
    return button(verb, filter, scan.isSearch ? matching : all, total === 0);
  }

  // Every list leads with it: it is what the logs show, and it stays the same wherever the message goes.
  const idColumn: Column<Item> = {
    title: words.columns.message,
    size: 'id',
    heading: (
      <div class="ticked">
        {verbs.length > 0 && <input type="checkbox" aria-label={words.list.tickAll} {...ticks.all} />}
        {words.columns.message}
      </div>
    ),
    cell: ({ id, messageId }) => (
      <div class="ticked">
        {verbs.length > 0 && (
          <input type="checkbox" aria-label={words.list.tick(line(messageId))} {...ticks.one(id)} />
        )}
        <Link class="name code" to={{ channel, message: messageId }} title={line(messageId)}>
          {line(messageId)}
        </Link>
      </div>
    ),
  };

  return (
    <>
      <div class="toolbar">
        <SearchBox
          label={place === 'dead' ? words.list.searchDead : words.list.search}
          value={filter.search}
          onChange={(search) => amend({ search, after: undefined })}
        />
        {filter.error !== undefined && <ErrorChip error={filter.error} />}
        {verbs.map(bulkButton)}
      </div>
      <div class="caption">
        {scan.isSearch ? (
          <ScanStatus scan={scan} total={total} />
        ) : (
          <div>{words.list.order[place](total)}</div>
        )}
        <CursorPager next={found?.endedAt || scan.stopped ? found?.next : null} />
      </div>
      <Table
        key={scan.subject}
        items={items}
        empty={<Nothing scan={scan} place={place} />}
        keyOf={({ id }) => id}
        columns={[idColumn, ...props.columns(({ content }) => preview(content ?? 'null'))]}
        actions={(item) => (
          <>
            {verbs.map((verb) => button(verb, item, words.verbs[verb]))}
            {actions?.(item)}
          </>
        )}
        details={({ id }) => <RowDetails channel={channel} place={place} id={id} />}
      />
    </>
  );
}

function Nothing({ scan, place }: { scan: PagedScan<unknown>; place: Place }) {
  const { words, route } = usePage();
  const { noneYet, noMore, noMatch, empty } = words.list;
  if (!scan.found && !scan.stopped) return <Unread problem={scan.problem} />;
  const atTheEnd = route.after ? noMore : scan.isSearch ? noMatch : empty[place];
  return <p class="placeholder">{scan.found?.endedAt ? atTheEnd : noneYet}</p>;
}

function ErrorChip({ error }: { error: string }) {
  const { words, amend } = usePage();
  const label = line(error);
  return (
    <span class="chip" title={label}>
      <span>{label}</span>
      <button
        type="button"
        aria-label={words.list.anyError}
        onClick={() => amend({ error: undefined, after: undefined })}
      >
        ×
      </button>
    </span>
  );
}
