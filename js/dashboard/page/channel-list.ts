import type { ChannelOverview } from '../protocol';
import { channelState } from './channel-state';
import { createSparkline } from './chart';
import { button, h, keyedViews, setText, syncChildren } from './dom';
import { line, shortCount } from './format';
import type { History } from './history';

// A short list is taken in at a glance.
const FILTER_FROM = 8;

export function createChannelList(history: History, onSelect: (channel: string) => void) {
  const filter = h('input', {
    type: 'search',
    placeholder: 'Filter channels',
    'aria-label': 'Filter channels',
  });
  const list = h('ul');
  const itemsOf = keyedViews(
    ({ name }: ChannelOverview) => name,
    ({ name }) => createItem(name, history, onSelect),
  );
  let channels: ChannelOverview[] = [];
  let selected: string | undefined;

  function draw(): void {
    filter.hidden = channels.length < FILTER_FROM && filter.value === '';
    const needle = filter.value.trim().toLowerCase();
    const items = itemsOf(channels.filter(({ name }) => name.toLowerCase().includes(needle)));
    for (const [item, channel] of items) item.update(channel, channel.name === selected);
    syncChildren(
      list,
      items.map(([item]) => item.element),
    );
  }
  filter.addEventListener('input', draw);

  return {
    element: h('nav', { class: 'channels', 'aria-label': 'Channels' }, filter, list),
    update(latest: ChannelOverview[], current: string | undefined): void {
      channels = latest;
      selected = current;
      draw();
    },
  };
}

function createItem(name: string, history: History, onSelect: (channel: string) => void) {
  const dot = h('span', { role: 'img' });
  const summary = h('span');
  const dead = h('span', { class: 'red dead-count' });
  const sparkline = createSparkline({ key: 'waiting', label: 'Waiting', tone: 'blue' });
  const select = button('', () => onSelect(name));
  // Long names break after their dots and slashes.
  const parts = line(name)
    .split(/(?<=[./:])/)
    .flatMap((part) => [part, h('wbr')]);
  select.append(
    h('span', { class: 'name' }, ...parts),
    h('small', {}, dot, summary, ' ', dead),
    sparkline.element,
  );

  return {
    element: h('li', {}, select),
    update(channel: ChannelOverview, selected: boolean): void {
      const { label, tone } = channelState(channel);
      dot.className = `dot ${tone}`;
      dot.title = label;
      select.setAttribute('aria-current', `${selected}`);
      const stats = 'stats' in channel ? channel.stats : undefined;
      setText(
        summary,
        stats ? `${stats.paused ? 'paused, ' : ''}${shortCount(stats.waiting)} waiting` : label,
      );
      setText(dead, stats?.dead ? `${shortCount(stats.dead)} dead` : '');
      sparkline.update(history.of(name));
    },
  };
}
