import type { ChannelOverview } from '../protocol';
import { createChannelList } from './channel-list';
import { createChannelView } from './channel-view';
import type { ChannelView } from './channel-view';
import { createCall } from './client';
import type { Send } from './client';
import { createCommands } from './commands';
import { h, svg } from './dom';
import { History } from './history';
import { startPolling } from './poller';
import { createStatus } from './status';
import chartStyles from './styles/charts.css';
import controlStyles from './styles/controls.css';
import layoutStyles from './styles/layout.css';
import listStyles from './styles/lists.css';
import themeStyles from './styles/theme.css';

export interface DashboardOptions {
  /** Carries a request to `callDashboard` on the server. When it rejects, the page shows the message. */
  send: Send;
  /** The system's by default. */
  theme?: 'light' | 'dark';
}

/** Shows the dashboard inside `parent`, and returns the function that removes it. */
export function mountDashboard(parent: HTMLElement, { send, theme }: DashboardOptions): () => void {
  const call = createCall(send);
  const history = new History();
  const status = createStatus();
  const commands = createCommands(() => polling.refreshAfterChange());
  const channelList = createChannelList(history, (name) => show(name, false));
  const detail = h('div', { class: 'detail' });
  const workspace = h('div', { class: 'workspace', hidden: true }, channelList.element, detail);
  const empty = createEmptyState();
  let channels: ChannelOverview[] = [];
  let view: ChannelView | undefined;

  function show(name: string | undefined, changed: boolean): void {
    const channel = channels.find((candidate) => candidate.name === name) ?? channels.at(0);
    workspace.hidden = channel === undefined;
    empty.hidden = channel !== undefined;
    channelList.update(channels, channel?.name);
    if (!channel) return;
    if (view?.name !== channel.name) {
      view = createChannelView({ channel: channel.name, call, perform: commands.perform });
      detail.replaceChildren(view.element);
    }
    view.update(channel, history.of(channel.name), changed);
  }

  const header = h('header', {}, createLogo(), h('h1', {}, 'Queues'), status.pill);
  const page = h('div', { class: 'page stack' }, header, status.banner, empty, workspace);
  const host = isolate(h('div', { class: 'dashboard', 'data-theme': theme }, page, commands.element));
  parent.append(host);

  const polling = startPolling(call, {
    onOverview(overview, changed) {
      channels = overview.channels;
      history.record(channels);
      status.showLive(overview);
      workspace.classList.remove('stale');
      show(view?.name, changed);
    },
    onFailure(error) {
      status.showFailure(error);
      workspace.classList.add('stale');
      empty.hidden = true;
    },
  });

  return () => {
    polling.stop();
    host.remove();
  };
}

/** A shadow root keeps our styles and those of the page around us apart. */
function isolate(content: HTMLElement): HTMLElement {
  const host = h('div');
  const sheet = new CSSStyleSheet();
  sheet.replaceSync([themeStyles, controlStyles, layoutStyles, chartStyles, listStyles].join('\n'));
  const root = host.attachShadow({ mode: 'open' });
  root.adoptedStyleSheets = [sheet];
  root.append(content);
  return host;
}

function createLogo(): SVGElement {
  const bars = svg('path', { d: 'M7 7.5h10M7 12h7M7 16.5h4' });
  const tile = svg('rect', { width: 24, height: 24, rx: 6 });
  return svg('svg', { class: 'logo', viewBox: '0 0 24 24', 'aria-hidden': 'true' }, tile, bars);
}

function createEmptyState(): HTMLElement {
  return h(
    'div',
    { class: 'card empty', hidden: true },
    h('h2', {}, 'No channels yet'),
    h(
      'p',
      { class: 'muted' },
      'A channel appears here once something subscribes or publishes to it. To try one:',
    ),
    h('pre', {}, `echo '{"hello":"world"}' | digiforce-queue publish greetings`),
  );
}
