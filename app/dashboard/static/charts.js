// Charts, drawn by uPlot in the page's colours.
import { html, useEffect, useRef } from "./vendor/htm-preact.min.js";

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const axis = (options = {}) => ({
  stroke: colour("muted"),
  font: "13px system-ui, sans-serif",
  labelFont: "13px system-ui, sans-serif",
  grid: { stroke: colour("line"), width: 1 },
  ticks: { show: false },
  ...options,
});

export const percentAxis = (label) =>
  axis({ label, size: 52, values: (_, ticks) => ticks.map((tick) => `${Math.round(100 * tick)}%`) });

export const line = (label, name, options = {}) => ({
  label,
  stroke: colour(name),
  width: 2,
  points: { show: true, size: 7, fill: colour(name) },
  ...options,
});

export const guide = (label) => line(label, "muted", { width: 1.5, dash: [6, 5], points: { show: false } });

// `keys` are [class, words] pairs for the legend. `build` returns uPlot's options and data.
export function Chart({ label, keys = [], build, from, height = 260 }) {
  const holder = useRef();
  const theme = document.documentElement.dataset.theme;
  useEffect(() => {
    const size = () => ({ width: holder.current?.clientWidth ?? 0, height });
    const [options, data] = build();
    const plot = new uPlot({ legend: { show: false }, cursor: { show: false }, ...size(), ...options }, data, holder.current);
    const watcher = new ResizeObserver(() => plot.setSize(size()));
    watcher.observe(holder.current);
    return () => {
      watcher.disconnect();
      plot.destroy();
    };
  }, [theme, ...from]);
  return html`
    <div class="chart" ref=${holder} role="img" aria-label=${label} style=${{ height: `${height}px` }}></div>
    <ul class="legend">${keys.map(([kind, words]) => html`<li><span class="key ${kind}"></span>${words}</li>`)}</ul>`;
}

// Runs `draw` on uPlot's canvas, clipped to the plotting area.
export const drawing = (draw) => (plot) => {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  draw(ctx, (x) => plot.valToPos(x, "x", true), (y) => plot.valToPos(y, "y", true), bbox);
  ctx.restore();
};
