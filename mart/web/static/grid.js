// A page of a result, as a table.

import { button, count, counted, h } from "./dom.js";

export const isLevel = (column) => column.role === "level" || column.role === "time";

/** The places of the columns that name each row. A label stands in for its key. */
export const labelPlaces = ({ columns }) =>
  [...columns.keys()].filter((n) => isLevel(columns[n])).map((n) => (columns[n + 1] && !columns[n + 1].role ? n + 1 : n));

export const scroller = (label, ...parts) =>
  h("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": label }, h("table", {}, parts));

export function plainTable(grid, label, heading = "name") {
  const kind = (column) => (column.numeric ? "number" : null);
  return scroller(label,
    h("thead", {}, h("tr", {}, grid.columns.map((column) => h("th", { scope: "col", class: kind(column) }, column[heading])))),
    h("tbody", {}, grid.shown.map((row) =>
      h("tr", {}, row.map((text, n) => h("td", {
        class: text.length > 60 ? "long" : kind(grid.columns[n]),
        "data-status": grid.columns[n].name === "status" && text,
      }, text))))));
}

/** The count of rows, with buttons to other pages. `turn` is given the offset of the page wanted. */
export function pager({ offset, total, size, shown }, turn) {
  if (total <= size && !offset) return h("div", { class: "pager" }, counted(total, "row"));
  const step = (label, to, disabled) => button(label, () => turn(to), { disabled });
  const last = offset + size >= total;
  return h("div", { class: "pager" },
    `Rows ${count(offset + 1)}–${count(offset + shown.length)} of ${count(total)}`,
    step("First", 0, !offset),
    step("Previous", Math.max(0, offset - size), !offset),
    step("Next", offset + size, last),
    step("Last", Math.floor((total - 1) / size) * size, last));
}
