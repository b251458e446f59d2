// The controls beside the pivot table: levels on the axes, filters and measures.

import { ask } from "./api.js";
import { button, count, dialog, h, menu, problem, show } from "./dom.js";
import { cubeChoice } from "./view.js";

/** Menu groups of the cube's levels, but for those in `taken`. */
export function levelGroups(view, taken, choose) {
  const groups = {};
  for (const [name, { caption, hierarchy, dated }] of Object.entries(view.cube.levels)) {
    if (!taken.includes(name)) (groups[hierarchy ?? (dated ? "Other calendars" : "Attributes")] ??= []).push([caption, () => choose(name)]);
  }
  return groups;
}

const quoted = (key) => (/[,"]|\.\.|^\.|\.$/.test(key) ? `"${key.replaceAll('"', '""')}"` : key);

/** Choose members of a level by ticking or as a range. `old` is the filter that this replaces. */
function editFilter(view, level, old) {
  const chosen = new Set();
  const list = h("div", { class: "members", role: "group", "aria-label": "Members" }, "Loading…");
  const status = h("p", { class: "note", role: "status" });
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search members", oninput: load });
  const [from, to] = ["From", "To"].map((label) => h("input", { "aria-label": label, placeholder: label, size: 10 }));
  const exclude = h("input", { type: "checkbox" });
  let otherRanges = [];
  let loading = new AbortController();
  let seeded = !old;

  async function load() {
    loading.abort();
    const { signal } = (loading = new AbortController());
    const params = new URLSearchParams({ cube: view.cube.name, by: level, search: search.value });
    if (!seeded) params.set(old.kind === "dice" ? "dice" : "slice", old.text);
    try {
      const { members, total, filter } = await ask(`members?${params}`, { signal });
      if (filter) {
        seeded = true;
        filter.members.forEach((key) => chosen.add(key));
        [[from.value, to.value] = ["", ""], ...otherRanges] = filter.ranges;
        exclude.checked = filter.negated;
      }
      const listed = new Map(members);
      const unlisted = search.value ? [] : [...chosen].filter((key) => !listed.has(key)).map((key) => [key, key]);
      show(list, [...unlisted, ...members].map(([key, name]) => h("label", { class: "check" },
        h("input", { type: "checkbox", checked: chosen.has(key), onchange: ({ target }) => chosen[target.checked ? "add" : "delete"](key) }),
        name)));
      status.textContent = !total ? "No member matches."
        : total > members.length ? `The first ${members.length} of ${count(total)} members. Search for the others.` : "";
    } catch (error) {
      if (!signal.aborted) show(list, problem(error));
    }
  }

  function apply() {
    const ranges = [[from.value.trim(), to.value.trim()], ...otherRanges].filter((ends) => ends.some(Boolean));
    const single = chosen.size === 1 && !ranges.length;
    const items = single ? [...chosen] : [...[...chosen].map(quoted), ...ranges.map((ends) => ends.map(quoted).join(".."))];
    const rest = view.unfilter(({ text }) => text === old?.text);
    const text = `${level}${exclude.checked ? "!=" : "="}${items.join(",")}`;
    (items.length ? rest.filter(single ? "slice" : "dice", text) : rest).go();
  }

  dialog(`Filter by ${view.level(level).caption}`, (close) => [
    search, list, status,
    h("div", { class: "bar" }, "Or a range:", from, to),
    h("div", { class: "bar" }, h("label", { class: "check" }, exclude, "Leave these out"),
      button("Apply", () => { close(); apply(); }, { class: "primary end" })),
  ]);
  load();
}

const shelf = (title, ...children) => h("div", { class: "shelf", role: "group", "aria-label": title }, h("h3", {}, title), children);

const icon = (symbol, label, act) => button(symbol, act, { class: "quiet", "aria-label": label, title: label });

function levelChip(view, name, remove) {
  const { caption, above, below } = view.level(name);
  return h("div", { class: "chip" }, h("span", {}, caption),
    above.length > 0 && icon("↑", `Roll up ${caption}`, () => view.rollUp(name).go()),
    below.length > 0 && icon("↓", `Drill down ${caption}`, () => view.substitute(name, below[0]).go()),
    icon("×", `Remove ${caption}`, () => remove().go()));
}

function filterChip(view, filter) {
  const { caption } = view.level(filter.level);
  const members = filter.members.length > 60 ? `${filter.members.slice(0, 60)}…` : filter.members;
  return h("div", { class: "chip" },
    button(`${caption} ${filter.negated ? "≠" : "="} ${members}`, () => editFilter(view, filter.level, filter), { class: "quiet" }),
    icon("×", `Remove the filter on ${caption}`, () => view.unfilter(({ text }) => text === filter.text).go()));
}

function measureBox(view, name) {
  const { caption = name, about } = view.cube.measures[name] ?? {};
  const checked = view.measures.includes(name);
  const toggled = checked ? view.measures.filter((own) => own !== name) : [...view.measures, name];
  const onchange = () => view.set({ measure: toggled }).arrange(view.rows).go();
  return h("label", { class: "check", title: about || null },
    h("input", { type: "checkbox", checked, disabled: !toggled.length, onchange, "data-key": `measure ${name}` }), caption);
}

export function shelves(view) {
  const { rows, pivot, cube, model } = view;
  const adder = (text, title, taken, choose) =>
    button(text, () => menu(title, levelGroups(view, taken, choose)), { class: "quiet", "aria-label": title });
  return h("aside", { class: "card shelves", "aria-label": "View" },
    model.cubes.length > 1 && shelf("Cube", cubeChoice(model, cube, "explore")),
    shelf("Rows",
      rows.map((name) => levelChip(view, name, () => view.arrange(rows.filter((own) => own !== name)))),
      adder("+ Add", "Add a level to the rows", rows, (name) => view.arrange([...rows, name], pivot === name ? null : pivot).go())),
    shelf("Columns",
      pivot && levelChip(view, pivot, () => view.arrange(rows, null)),
      adder(pivot ? "Change" : "+ Add", "Put a level on the columns", [pivot], (name) => view.arrange(rows, name).go())),
    shelf("Filters",
      view.filters.map((filter) => filterChip(view, filter)),
      adder("+ Add", "Add a filter", [], (name) => editFilter(view, name))),
    shelf("Measures", [...new Set([...Object.keys(cube.measures), ...view.measures])].map((name) => measureBox(view, name))));
}
