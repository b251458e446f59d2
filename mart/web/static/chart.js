// Lines and bars as SVG. A chart's data is {labels, series: [{name, values, texts}], percent, lines},
// with `tight` for an axis that need not reach zero, and `reach` for bars that share a scale with other charts.

import { h, svg } from "./dom.js";

export const MOST_SERIES = 12;
const CHARACTER = 6.6;
const NARROWEST = 120;

function ticks(values, fromZero) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (fromZero || low === high) [low, high] = [Math.min(low, 0), Math.max(high, 0)];
  const rough = (high - low || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= rough * 0.999);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, n) => (first + n) * step);
}

const tickText = (value, percent) =>
  value.toLocaleString("en", { notation: "compact", style: percent ? "percent" : "decimal", maximumSignificantDigits: 4 });

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

const known = ({ series }) => series.flatMap(({ values }) => values).filter(Number.isFinite);

function tooltip({ labels, series }, n) {
  const lines = series.map(({ name, texts }) => `${name}: ${texts[n] || "none"}`);
  return svg("title", {}, [labels[n], ...lines].join("\n"));
}

function upright(data, width, height, pick) {
  const { labels, series, percent, lines } = data;
  const scale = ticks(known(data), !data.tight);
  const [left, right, top, bottom] = [46, width - 10, 8, height - 22];
  const band = (right - left) / labels.length;
  const x = (n) => left + band * (n + 0.5);
  const y = (value) => bottom - ((value - scale[0]) / (scale.at(-1) - scale[0])) * (bottom - top);
  const longest = Math.max(...labels.map((label) => label.length));
  const room = lines ? longest : Math.max(9, Math.floor(band / CHARACTER) - 1);
  const every = Math.ceil(((Math.min(longest, room) + (lines ? 3 : 0.5)) * CHARACTER) / band);
  const fits = (n) => !lines || x(n) + (longest * CHARACTER) / 2 < width;

  const line = (values) => [
    svg("path", { d: values.map((v, n) => (v == null ? "" : `${values[n - 1] == null ? "M" : "L"}${x(n)} ${y(v)}`)).join("") }),
    values.map((v, n) => v != null && (band > 14 || (values[n - 1] ?? values[n + 1]) == null)
      && svg("circle", { cx: x(n), cy: y(v), r: 2.5 })),
  ];
  const thick = Math.min((band * 0.72) / series.length, 56);
  const bars = (values, place) => values.map((v, n) => v != null && svg("rect", {
    x: x(n) + thick * (place - series.length / 2), y: Math.min(y(v), y(0)),
    width: thick * 0.92, height: Math.abs(y(v) - y(0)), rx: 1.5,
  }));
  return [
    scale.map((value) => [
      svg("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, tickText(value, percent)),
    ]),
    labels.map((label, n) => n % every === 0 && fits(n)
      && svg("text", { x: x(n), y: height - 5, "text-anchor": "middle" }, shortened(label, room))),
    series.map(({ values }, place) => svg("g", { class: `series s${place}` }, lines ? line(values) : bars(values, place))),
    labels.map((_, n) => svg("rect", {
      class: "target", x: x(n) - band / 2, y: top, width: band, height: bottom - top, onclick: () => pick?.(n),
    }, tooltip(data, n))),
  ];
}

function sideways(data, width, row, pick) {
  const { labels, series: [{ values, texts }] } = data;
  const room = Math.min(Math.max(13, ...labels.map((label) => label.length)), Math.floor((width * 0.42) / CHARACTER));
  const left = room * CHARACTER + 14;
  const right = width - Math.max(...texts.map((text) => text.length)) * CHARACTER - 12;
  const [low, high] = [Math.min(0, ...known(data)), Math.max(data.reach ?? 0, ...known(data))];
  const x = (value) => left + ((value - low) / (high - low || 1)) * (right - left);
  return labels.map((label, n) => {
    const [value, y] = [values[n] ?? 0, n * row];
    return [
      svg("text", { class: "member", x: left - 8, y: y + row / 2 + 4, "text-anchor": "end" }, shortened(label, room)),
      svg("g", { class: "series s0" },
        svg("rect", { x: Math.min(x(value), x(0)), y: y + 4, width: Math.abs(x(value) - x(0)), height: row - 8, rx: 2 })),
      svg("text", { x: Math.max(x(value), x(0)) + 6, y: y + row / 2 + 4 }, texts[n]),
      svg("rect", { class: "target", x: 0, y, width, height: row, onclick: () => pick?.(n) }, tooltip(data, n)),
    ];
  });
}

/** Redraws itself to fit its width. `pick` is given the place of a label that was clicked. */
export function chart(data, { height = 220, pick, horizontal = false } = {}) {
  if (!known(data).length) return h("p", { class: "note" }, "There are no values to draw.");
  const row = 24;
  const names = data.series.map(({ name }) => name);
  const canvas = svg("svg", {
    width: "100%", height: horizontal ? data.labels.length * row : height,
    role: "img", "aria-label": `Chart of ${names.join(", ")}`, class: pick && "pickable",
  });
  const figure = h("figure", {}, canvas, names.length > 1 && h("figcaption", {},
    names.map((name, place) => h("span", {}, h("i", { class: `s${place}` }), name))));
  new ResizeObserver(([{ contentRect: { width } }]) => {
    if (width < NARROWEST) return;
    canvas.replaceChildren(svg("g", {}, horizontal ? sideways(data, width, row, pick) : upright(data, width, height, pick)));
  }).observe(figure);
  return figure;
}

/** A grid's columns as a chart's data. Both are given by their places; `rows` may leave some rows out. */
export function chartData(grid, labelPlaces, valuePlaces, rows = [...grid.rows.keys()]) {
  return {
    labels: rows.map((n) => labelPlaces.map((place) => grid.shown[n][place]).join(" · ")),
    series: valuePlaces.map((place) => ({
      name: grid.columns[place].caption,
      values: rows.map((n) => grid.rows[n][place]),
      texts: rows.map((n) => grid.shown[n][place]),
    })),
    percent: grid.columns[valuePlaces[0]].percent,
  };
}
