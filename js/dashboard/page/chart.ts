import { h, setText, svg } from './dom';
import { clockTime, duration } from './format';
import type { Sample } from './history';

export interface Series {
  key: keyof Sample;
  label: string;
  /** A class of the stylesheet that sets the colour. */
  tone: string;
}

export interface Scale {
  /** A round value at or above `peak`, whose half is round too. */
  top(peak: number): number;
  axis(value: number): string;
  exact(value: number): string;
}

const MIN_SPAN_MS = 30_000;
// Samples further apart than this have an outage or a hidden tab between them, which stays a gap.
const GAP_MS = 10_000;

/** A line chart over time. Its legend shows the values under the pointer, or else the latest. */
export function createChart(title: string, series: Series[], scale: Scale) {
  const plot = createPlot({ class: 'plot' });
  const ticks = [1, 0.5, 0].map((share) => ({ share, label: h('span') }));
  const start = h('span');
  const pointedTime = h('span', { class: 'muted' });
  const legend = series.map((one) => ({ ...one, value: h('b') }));
  const element = h(
    'figure',
    { class: 'card chart' },
    h('figcaption', {}, title, pointedTime),
    h('div', { class: 'y-axis', 'aria-hidden': 'true' }, ...ticks.map(({ label }) => label)),
    plot,
    h('div', { class: 'x-axis', 'aria-hidden': 'true' }, start, h('span', {}, 'now')),
    h(
      'ul',
      { class: 'legend' },
      ...legend.map(({ label, tone, value }) => h('li', { class: tone }, label, value)),
    ),
  );
  let samples: Sample[] = [];
  let pointerShare: number | undefined;

  function draw(): void {
    const top = scale.top(Math.max(0, ...samples.flatMap((sample) => series.map(({ key }) => sample[key]))));
    const { span, x } = timeAxis(samples);
    const pointed = pointerShare === undefined ? undefined : nearest(samples, x, pointerShare * 100);
    plot.replaceChildren(
      svg('path', { class: 'grid', d: 'M0 0H100M0 50H100M0 100H100' }),
      ...series.map((one) => drawSeries(samples, one, top)).reverse(),
      pointed ? svg('path', { class: 'cursor', d: `M${x(pointed)} 0V100` }) : '',
    );
    for (const { share, label } of ticks) setText(label, scale.axis(top * share));
    const shown = pointed ?? samples.at(-1);
    for (const { key, value } of legend) setText(value, shown ? scale.exact(shown[key]) : '');
    setText(pointedTime, pointed ? clockTime(pointed.at) : '');
    setText(start, `${duration(span)} ago`);
  }

  function point(share: number | undefined): void {
    pointerShare = share;
    draw();
  }
  plot.addEventListener('pointerleave', () => point(undefined));
  plot.addEventListener('pointermove', ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    point((clientX - left) / width);
  });

  return {
    element,
    update(latest: Sample[]): void {
      samples = latest;
      draw();
    },
  };
}

export function createSparkline(series: Series) {
  const element = createPlot({ class: 'sparkline' });
  return {
    element,
    update(samples: Sample[]): void {
      const top = Math.max(1, ...samples.map((sample) => sample[series.key]));
      element.replaceChildren(drawSeries(samples, series, top));
    },
  };
}

function createPlot(attributes: { class: string }): SVGElement {
  const stretched = { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' };
  return svg('svg', { ...stretched, ...attributes });
}

function timeAxis(samples: Sample[]) {
  const end = samples.at(-1)?.at ?? 0;
  const span = Math.max(MIN_SPAN_MS, end - (samples[0]?.at ?? end));
  return { span, x: (sample: Sample) => 100 - ((end - sample.at) / span) * 100 };
}

function nearest(samples: Sample[], x: (sample: Sample) => number, target: number): Sample | undefined {
  return [...samples].sort((a, b) => Math.abs(x(a) - target) - Math.abs(x(b) - target))[0];
}

function drawSeries(samples: Sample[], { key, tone }: Series, top: number): SVGElement {
  const { x } = timeAxis(samples);
  let line = '';
  let area = '';
  for (const run of unbrokenRuns(samples)) {
    const points = run.map(
      (sample) => `${x(sample).toFixed(2)} ${(100 - (sample[key] / top) * 100).toFixed(2)}`,
    );
    // `h0` gives a lone sample a length, so that it shows as a dot.
    line += `M${points.join('L')}h0`;
    area += `M${x(run[0]).toFixed(2)} 100L${points.join('L')}V100Z`;
  }
  return svg(
    'g',
    { class: tone },
    svg('path', { class: 'area', d: area }),
    svg('path', { class: 'line', d: line }),
  );
}

function unbrokenRuns(samples: Sample[]): Sample[][] {
  const runs: Sample[][] = [];
  samples.forEach((sample, index) => {
    if (index === 0 || sample.at - samples[index - 1].at > GAP_MS) runs.push([]);
    runs[runs.length - 1].push(sample);
  });
  return runs;
}
