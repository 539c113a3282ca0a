import type { Overview } from '../protocol';
import { Refusal } from './client';
import { h, setText } from './dom';
import { clockTime, line } from './format';

/** Says whether the figures are live: a pill for the header, and a banner when they are not. */
export function createStatus() {
  const pill = h('span', { class: 'badge grey' }, 'Connecting…');
  const title = h('strong');
  const cause = h('span');
  const staleness = h('span');
  const banner = h('div', { role: 'alert', hidden: true }, title, cause, staleness);
  let updatedAt: number | undefined;

  function showBanner(tone: string, heading: string, text: string, note: string): void {
    banner.className = `banner ${tone}`;
    banner.hidden = text === '' && note === '';
    setText(title, heading);
    setText(cause, line(text));
    setText(staleness, note);
  }

  function showPill(tone: string, text: string): void {
    pill.className = `badge ${tone}`;
    setText(pill, text);
  }

  return {
    pill,
    banner,
    showLive({ latencyMs, warning }: Overview): void {
      updatedAt = Date.now();
      showPill(
        warning ? 'amber' : 'green',
        latencyMs === null ? 'Live' : `Live · Redis ${latencyMs.toFixed(1)} ms`,
      );
      showBanner('amber', 'Some of the queue’s work is failing', warning ?? '', '');
    },
    showFailure(error: Error): void {
      const redisDown = error instanceof Refusal && error.code === 'UNAVAILABLE';
      const since = updatedAt === undefined ? '' : `The figures below are from ${clockTime(updatedAt)}. `;
      showPill('red', redisDown ? 'Redis is down' : 'Not live');
      const heading = redisDown ? 'Redis is not answering' : 'The queue cannot be read';
      showBanner('red', heading, error.message, `${since}This page keeps trying.`);
    },
  };
}
