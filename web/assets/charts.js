// Draws throughput, failures and backlog with uPlot, from the API's history.

import { $, $$, address } from './app.js';

const section = $('[data-history]');
const spans = $$('[data-span]', section);
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat(undefined, { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
let span = sessionStorage.getItem('ferry-span') ?? 'hour';
let points = [];

function chart(figure) {
  const { field, unit } = figure.dataset;
  const box = $('.plot', figure);
  const tone = () => getComputedStyle(figure).color;
  const faded = opacity => `color-mix(in srgb, ${tone()} ${opacity}%, transparent)`;
  const axis = {
    stroke: () => getComputedStyle($('output', figure)).color,
    font: `11px ${getComputedStyle(figure).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: () => getComputedStyle(figure).borderTopColor, width: 1 },
  };
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  const caption = plot => {
    const i = plot.cursor.idx ?? plot.data[0].length - 1;
    const [time, value] = [plot.data[0][i], plot.data[1][i]];
    if (time) $('output', figure).value = `${value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 })} ${unit} at ${clock.format(time * 1000)}`;
  };
  const plot = new uPlot({
    ...size(),
    padding: [12, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, sync: { key: 'history' }, drag: { x: false } },
    scales: { y: { range: (_, low, high) => [0, Math.max(4, high * 1.1)] } },
    series: [{}, { stroke: tone, fill: () => faded(13), width: 1.6, points: { show: false } }],
    axes: [
      { ...axis, size: 28, space: 70, grid: { show: false }, values: (_, times) => times.map(t => clock.format(t * 1000)) },
      { ...axis, size: 44, space: 28, values: (_, values) => values.map(short.format) },
    ],
    hooks: { setCursor: [caption], setData: [caption] },
  }, [[], []], box);
  new ResizeObserver(() => plot.setSize(size())).observe(box);
  addEventListener('theme', () => plot.redraw());
  return () => plot.setData([points.map(p => Date.parse(p.time) / 1000), points.map(p => p[field])]);
}

const charts = $$('figure', section).map(chart);

async function load() {
  const asked = span;
  for (const button of spans) button.ariaPressed = button.dataset.span === span;
  const url = address(section.dataset.history);
  url.searchParams.set('period', span);
  const response = await fetch(url).catch(() => null);
  if (!response?.ok) return; // the live mark tells of an outage
  const answer = await response.json();
  if (asked !== span) return;
  // The last step is still under way, so rates are over the time that has passed.
  const minutes = span === 'hour' ? 1 : 15;
  const elapsed = Math.min(minutes, Math.max(0.25, (Date.parse(response.headers.get('Date')) - Date.parse(answer.at(-1).time)) / 60_000));
  points = answer.map(point => {
    const length = point === answer.at(-1) ? elapsed : minutes;
    return { ...point, done: point.done / length, failed: point.failed / length };
  });
  for (const draw of charts) draw();
}

for (const button of spans) {
  button.onclick = () => {
    sessionStorage.setItem('ferry-span', span = button.dataset.span);
    load();
  };
}
// A history costs Redis more than the counts do, so it follows only some of their updates.
let updates = 0;
addEventListener('update', () => ++updates % (span === 'hour' ? 3 : 30) || load());
load();
