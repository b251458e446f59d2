// The pivot table and its chart.

import { ask, exports } from "./api.js";
import { button, card, code, empty, h, menu, notes, problem, segmented, show } from "./dom.js";
import { isLevel, labelPlaces, pager, scroller } from "./grid.js";
import { pivotChart } from "./pivot-chart.js";
import { levelGroups, shelves } from "./shelves.js";
import { View } from "./view.js";

const TOTAL = "Total";

/** Click on a member: down its hierarchy if it has children, else a choice of what to do with it. */
function open(view, members, name) {
  const [level, key] = members.at(-1);
  const { above, below, tree } = view.level(level);
  const path = members.filter(([own]) => own === level || above.includes(own));
  if (below.length) return view.drill(path, below[0]).go();
  const groups = levelGroups(view, [...view.rows, view.pivot, level], (into) => view.drill(path, into).go());
  return menu(name, {
    "": [
      ...(tree ? [["Show its children", () => view.set({ drill_down: `${level}=${key}` }).go()]] : []),
      ["Keep only", () => view.keep(path).go()],
      ...(path.length === 1 ? [["Leave out", () => view.filter("slice", `${level}!=${key}`).go()]] : []),
      ["Show its rows", () => view.through(members).go()],
    ],
    ...Object.fromEntries(Object.entries(groups).map(([heading, items]) => [`Break down by · ${heading}`, items])),
  });
}

/** A heading that sorts: measures largest first, then the other way, then not at all. */
function sorter(view, column, label, attributes = {}) {
  const orders = column.numeric ? ["desc", "asc"] : ["asc", "desc"];
  const now = orders.findIndex((order) => view.params.get("sort") === `${column.sort}:${order}`);
  const sort = orders[now + 1] && `${column.sort}:${orders[now + 1]}`;
  const kind = column.numeric ? "number" : "level";
  return h("th", { scope: "col", class: kind, "aria-sort": now >= 0 && `${orders[now]}ending`, ...attributes },
    column.sort ? button(label, () => view.set({ sort }).go(), { title: "Sort", "data-key": `sort ${column.name}` }) : label);
}

function heading(view, columns) {
  if (!columns.some(({ member }) => member != null)) return h("tr", {}, columns.map((own) => sorter(view, own, own.caption)));
  const top = [];
  columns.forEach((column, n) => {
    const { member, keys } = column;
    if (member == null) top.push(sorter(view, column, column.caption, { rowspan: 2 }));
    else if (member === columns[n - 1]?.member && String(keys) === String(columns[n - 1].keys)) top.at(-1).colSpan += 1;
    else top.push(h("th", { class: "member", scope: "colgroup" }, keys?.length ? button(member, () => open(view, keys, member)) : member));
  });
  return [h("tr", {}, top), h("tr", {}, columns.filter(({ member }) => member != null).map((own) => sorter(view, own, own.caption)))];
}

/** Arrow keys move between the table's buttons, of which only one at a time is a tab stop. */
function steer(event) {
  const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  const from = event.target.closest("td, th");
  if (down === undefined || event.altKey || !from) return;
  const { rows } = from.closest("table");
  for (let step = 1; ; step += 1) {
    const cell = rows[from.parentNode.rowIndex + down * step]?.cells[from.cellIndex + across * step];
    if (!cell || cell.closest("thead")) return;
    const target = cell.querySelector("button");
    if (target) {
      [event.target.tabIndex, target.tabIndex] = [-1, 0];
      target.focus();
      return event.preventDefault();
    }
  }
}

function pivotTable(view, { grid, keys, footer }) {
  const { columns } = grid;
  const levels = [...columns.keys()].filter((n) => isLevel(columns[n]));
  const named = labelPlaces(grid);
  const cell = (members, column, text) => {
    const behind = members && column.keys && text && [...members, ...column.keys];
    return h("td", { class: column.keys?.length === 0 && column.member ? "number total" : "number" },
      behind ? button(text, () => view.through(behind, column.source).go(), { tabindex: -1, title: "Show the rows", "data-key": null }) : text);
  };
  const row = (texts, n) => h("tr", { class: keys[n] && keys[n].length < levels.length && "total" }, texts.map((text, place) => {
    if (columns[place].role === "measure") return cell(keys[n], columns[place], text);
    const depth = named.indexOf(place);
    const members = depth >= 0 && keys[n]?.length > depth && keys[n].slice(0, depth + 1);
    return h("th", { scope: "row", class: "level" },
      members ? button(text, () => open(view, members, text), { tabindex: -1, "data-key": null }) : text);
  }));
  const table = scroller("Pivot table",
    h("thead", {}, heading(view, columns)),
    h("tbody", { onkeydown: steer }, grid.shown.map(row)),
    footer && h("tfoot", { onkeydown: steer }, h("tr", {}, footer.map((text, place) =>
      (columns[place].role === "measure" ? cell([], columns[place], text) : h("th", { class: "level" }, place ? "" : TOTAL))))));
  table.classList.add("pivot");
  table.querySelector("tbody button")?.setAttribute("tabindex", 0);
  return table;
}

const factTable = (view, { grid }) => scroller("Fact rows",
  h("thead", {}, h("tr", {}, grid.columns.map((column) => sorter(view, { ...column, sort: column.name }, column.name)))),
  h("tbody", {}, grid.shown.map((texts) =>
    h("tr", {}, texts.map((text, n) => h("td", { class: grid.columns[n].numeric && "number" }, text))))));

function toolbar(view, listing) {
  const { rows, pivot, params } = view;
  const save = exports(view.cube.name, (format) => [`cube?${view.set({ format }).params}`]);
  const subtotals = () => view.arrange(rows, pivot, !params.has("rollup")).go();
  return h("div", { class: "bar" },
    listing ? button("Show their totals", () => view.set({ drill_through: null, sort: null }).go()) : [
      button("Swap axes", () => view.swap().go(), { disabled: !rows.length && !pivot }),
      button("Show the rows", () => view.through([]).go()),
      h("label", { class: "check" },
        h("input", { type: "checkbox", checked: params.has("rollup"), disabled: !rows.length, onchange: subtotals, "data-key": "subtotals" }),
        "Subtotals"),
    ],
    h("span", { class: "end", title: "Attributes as they were at the time of each fact, or as they are today" },
      segmented("Attributes", { was: "As was", is: "As is" }, params.has("as_is") ? "is" : "was",
        (to) => view.set({ as_is: to === "is" && "true" }).go())),
    button("Export", () => menu("Export every row as", { "": save })));
}

function results(view, answer, listing) {
  const { grid } = answer;
  return [
    !listing && pivotChart(view, answer, (members, name) => open(view, members, name)),
    card(null,
      grid.total ? [(listing ? factTable : pivotTable)(view, answer), pager(grid, (offset) => view.set({ offset }).go())]
        : empty("No rows match.", view.filters.length ? "Remove or widen a filter." : "This cube has no facts yet."),
      notes(grid.notes)),
    card("How it was answered", h("p", { class: "plan" }, `${answer.plan} It took ${answer.ms} ms.`.trim()),
      code("Command", answer.command), code("SQL", answer.sql)),
  ];
}

export async function explore({ main, model, params, signal }) {
  let view = new View(model, params);
  if (![...params.keys()].some((name) => name !== "cube")) {
    view = view.set({ measure: view.cube.default, by: view.cube.start });
    history.replaceState(null, "", view.hash);
  }
  const listing = view.params.has("drill_through");
  const frame = (content) => h("div", { class: "split sided" }, shelves(view), h("div", { class: "stack" }, toolbar(view, listing), content));
  if (!main.querySelector(".sided")) show(main, frame(null));
  const content = await ask(`view?${view.params}`, { signal }).then((answer) => results(view, answer, listing), (error) => {
    if (signal.aborted || error.status === 401) throw error;
    return problem(error, h("div", { class: "bar" }, button("Go back", () => history.back()),
      button("Try again", () => dispatchEvent(new Event("hashchange")))));
  });
  show(main, frame(content));
}
