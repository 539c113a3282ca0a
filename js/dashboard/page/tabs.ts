import type { ChannelStats } from '../../types';
import { createConsumersPanel } from './consumers-panel';
import { createDeadLettersPanel } from './dead-letters-panel';
import { createDelayedPanel } from './delayed-panel';
import { button, h, setText } from './dom';
import { count } from './format';
import { createHeldPanel } from './held-panel';
import type { Panel, PanelContext } from './panel';

const TABS: { title: string; size(stats: ChannelStats): number; create(context: PanelContext): Panel }[] = [
  { title: 'Dead letters', size: (stats) => stats.dead, create: createDeadLettersPanel },
  { title: 'Held', size: (stats) => stats.active, create: createHeldPanel },
  { title: 'Delayed', size: (stats) => stats.delayed, create: createDelayedPanel },
  { title: 'Consumers', size: (stats) => stats.consumers.length, create: createConsumersPanel },
];

/** The lists of one channel. Only the one in view is read from Redis. */
export function createTabs(context: PanelContext): Panel {
  const tabs = TABS.map((tab, index) => {
    const counter = h('span', { class: 'counter' });
    const attributes = { role: 'tab', id: `tab-${index}`, 'aria-controls': 'tab-panel' };
    const element = button(tab.title, () => open(index), attributes);
    element.append(counter);
    return { ...tab, counter, element };
  });
  const list = h('div', { role: 'tablist', 'aria-label': 'Lists' }, ...tabs.map((tab) => tab.element));
  const body = h('div', { role: 'tabpanel', id: 'tab-panel' });
  let current = 0;
  let panel: Panel;
  let stats: ChannelStats | undefined;

  function open(index: number): void {
    current = index;
    tabs.forEach(({ element }, other) => {
      element.setAttribute('aria-selected', `${other === index}`);
      element.tabIndex = other === index ? 0 : -1;
    });
    panel = tabs[index].create(context);
    body.setAttribute('aria-labelledby', `tab-${index}`);
    body.replaceChildren(panel.element);
    if (stats) panel.update(stats, true);
  }

  list.addEventListener('keydown', (event) => {
    const target = { ArrowRight: current + 1, ArrowLeft: current - 1, Home: 0, End: -1 }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    open((target + tabs.length) % tabs.length);
    tabs[current].element.focus();
  });
  open(0);

  return {
    element: h('section', { class: 'card lists' }, list, body),
    update(latest, changed) {
      stats = latest;
      for (const { counter, size } of tabs) setText(counter, count(size(latest)));
      panel.update(latest, changed);
    },
  };
}
