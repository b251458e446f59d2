// The first page: totals, their trend, and one measure by several levels.

import { ask } from "./api.js";
import { chart, chartData } from "./chart.js";
import { card, empty, h, notes, show } from "./dom.js";
import { labelPlaces } from "./grid.js";
import { cubeChoice, cubeOf, UNKNOWN, View } from "./view.js";

export async function overview({ main, model, params, signal }) {
  const cube = cubeOf(model, params);
  const { totals, trend, measure, breakdowns } = await ask(`overview?${params}`, { signal });
  const view = (entries) => new View(model, new URLSearchParams([...(params.has("cube") ? [["cube", cube.name]] : []), ...entries]));

  function tile(column, place) {
    const { caption } = cube.measures[column.name];
    const figure = h("div", { class: "figure" }, totals.shown[0]?.[place] || "–");
    if (!trend) return card(caption, figure);
    const { grid, level } = trend;
    const labels = labelPlaces(grid);
    const dated = [...grid.rows.keys()].filter((n) => labels.every((own) => grid.shown[n][own] !== UNKNOWN));
    const data = chartData(grid, labels, [grid.columns.findIndex(({ name }) => name === column.name)], dated);
    const { hash } = view([["measure", column.name], ["by", level]]);
    return card(null,
      h("div", { class: "bar" }, h("h2", {}, caption),
        h("a", { class: "end", href: hash }, `By ${cube.levels[level].caption.toLowerCase()}`)),
      figure,
      dated.length > 0 && chart({ ...data, lines: true }, { height: 130, pick: () => (location.hash = hash) }));
  }

  const reach = Math.max(0, ...breakdowns.flatMap(({ grid }) => grid.rows.map((row) => row.at(-1) ?? 0)));

  function breakdown({ level, grid }) {
    const last = grid.columns.length - 1;
    const { hash } = view([["measure", measure], ["by", level]]);
    return card(null, h("h2", {}, h("a", { href: hash }, cube.levels[level].caption)),
      chart({ ...chartData(grid, labelPlaces(grid), [last]), reach }, { horizontal: true, pick: () => (location.hash = hash) }));
  }

  const onchange = ({ target }) => {
    params.set("measure", target.value);
    location.hash = `#/?${params}`;
  };
  const isEmpty = totals.rows.every((row) => row.every((value) => !value));
  show(main,
    h("div", { class: "bar" }, h("h1", {}, cube.caption), h("span", { class: "end" }, cubeChoice(model, cube, ""))),
    isEmpty ? card(null, empty("This cube has no facts yet.", "Load some with ", h("code", {}, "mart load FILE"), ".")) : [
      h("div", { class: "tiles" }, totals.columns.map(tile)),
      notes(totals.notes),
      breakdowns.length > 0 && h("div", { class: "bar" }, h("h2", {}, h("label", { for: "measure" }, "Break down")),
        h("select", { id: "measure", onchange, "data-key": "measure" }, Object.entries(cube.measures).map(([name, { caption }]) =>
          h("option", { value: name, selected: name === measure }, caption)))),
      h("div", { class: "flow" }, breakdowns.map(breakdown)),
    ]);
}
