import type { HistoryMinute } from '../../../queue/types/overview';
import { usePage, useRedisNow } from '../context';
import { Unread } from '../parts/problem';
import { usePoll } from '../reading/use-poll';
import { Chart, MINUTE } from './chart';
import { roundCount, roundTime } from './scales';

interface Span {
  from: number;
  minutes: (HistoryMinute | undefined)[];
}

const HISTORY_MS = 5000;
const SPANS_IN_HOURS = [1, 6, 24];

/** The last `hours`, with a place for each minute. By default, the shortest span that has all there is. */
function useSpan(channel: string, hours: number | undefined) {
  const { value, problem } = usePoll([channel], (call) => call('history', { channel }), {
    every: HISTORY_MS,
  });
  const now = Math.floor(useRedisNow() / MINUTE);
  const known = new Map(value?.map((minute) => [Math.floor(minute.at / MINUTE), minute]));
  const age = now - Math.min(...known.keys());
  const length = 60 * (hours ?? SPANS_IN_HOURS.find((each) => age < each * 60) ?? 24);
  const first = now - length + 1;
  const minutes = Array.from({ length }, (_, index) => known.get(first + index));
  return { span: value && { from: first * MINUTE, minutes }, hours: length / 60, problem };
}

function total({ minutes }: Span, of: (minute: HistoryMinute) => number): number {
  return minutes.reduce((sum, minute) => sum + (minute ? of(minute) : 0), 0);
}

function Attempts({ span, title }: { span: Span; title: string }) {
  const { words, format } = usePage();
  const series = (key: 'done' | 'failed') => ({
    label: words.history[key],
    values: span.minutes.map((minute) => minute?.[key]),
    overall: total(span, (minute) => minute[key]),
  });
  return (
    <Chart
      title={title}
      from={span.from}
      shape="bars"
      series={[
        { ...series('done'), tone: 'green' },
        { ...series('failed'), tone: 'red' },
      ]}
      top={roundCount}
      axis={format.shortCount}
      exact={format.count}
    />
  );
}

/** A chart each, since a wait of minutes would flatten a run of milliseconds. */
function MeanTime({ span, of }: { span: Span; of: 'waitMs' | 'runMs' }) {
  const { words, format } = usePage();
  const attempts = ({ done, failed }: HistoryMinute) => done + failed;
  const overall = total(span, (minute) => minute[of] * attempts(minute)) / (total(span, attempts) || 1);
  const values = span.minutes.map((minute) => minute?.[of]);
  return (
    <Chart
      title={words.history[of]}
      from={span.from}
      shape="lines"
      series={[{ label: words.history.mean, tone: of === 'waitMs' ? 'blue' : 'violet', values, overall }]}
      top={roundTime}
      axis={format.duration}
      exact={format.duration}
    />
  );
}

export function RecentHistory({ channel }: { channel: string }) {
  const { words } = usePage();
  const { span, problem } = useSpan(channel, 1);
  if (span) return <Attempts span={span} title={words.history.lastHour} />;
  return (
    <div class="card">
      <Unread problem={problem} />
    </div>
  );
}

export function HistoryCharts({ channel }: { channel: string }) {
  const { words, route, amend } = usePage();
  const asked = SPANS_IN_HOURS.find((known) => `${known}` === route.hours);
  const { span, hours, problem } = useSpan(channel, asked);
  return (
    <>
      <div class="caption">
        <div>{words.history.kept}</div>
        <div class="pager">
          {SPANS_IN_HOURS.map((each) => (
            <button
              key={each}
              type="button"
              aria-pressed={each === hours}
              onClick={() => amend({ hours: `${each}` })}
            >
              {words.history.hours(each)}
            </button>
          ))}
        </div>
      </div>
      {span ? (
        <div class="charts">
          <Attempts span={span} title={words.history.attempts} />
          <MeanTime span={span} of="waitMs" />
          <MeanTime span={span} of="runMs" />
        </div>
      ) : (
        <Unread problem={problem} />
      )}
    </>
  );
}

export function ScrapeAddress() {
  const { words, scrape } = usePage();
  if (!scrape) return null;
  return (
    <div class="scrape">
      <p>
        {words.history.scrape} <code>{scrape.url}</code>
      </p>
      <p class="muted">{words.history.access[scrape.access]}</p>
    </div>
  );
}

export function HistoryPanel({ channel }: { channel: string }) {
  return (
    <>
      <HistoryCharts channel={channel} />
      <ScrapeAddress />
    </>
  );
}
