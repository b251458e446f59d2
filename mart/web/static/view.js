// A view of a cube, as the parameters of /api/cube. Each step gives a new one.

import { h } from "./dom.js";

export const UNKNOWN = "unknown";
const FILTERS = ["slice", "dice", "drill_down"];

export const cubeOf = (model, params) => model.cubes.find(({ name }) => name === params.get("cube")) ?? model.cubes[0];

export const cubeChoice = (model, cube, page) => model.cubes.length > 1 && h("select",
  { "aria-label": "Cube", "data-key": "cube", onchange: ({ target }) => (location.hash = `#/${page}?cube=${target.value}`) },
  model.cubes.map(({ name, caption }) => h("option", { value: name, selected: name === cube.name }, caption)));

export class View {
  constructor(model, params) {
    Object.assign(this, { model, params, cube: cubeOf(model, params) });
  }

  get hash() {
    // These characters are safe in a fragment, and links read better with them.
    return `#/explore?${this.params}`.replace(/%(3D|2C|3A|21)/g, decodeURIComponent);
  }

  get rows() {
    return [...this.params.getAll("by"), ...this.params.getAll("rollup")];
  }

  get pivot() {
    return this.params.get("pivot");
  }

  get measures() {
    return this.params.has("measure") ? this.params.getAll("measure") : this.cube.default;
  }

  get filters() {
    return [...this.params].filter(([name]) => FILTERS.includes(name)).map(([kind, text]) => {
      const [, level, not, members] = text.match(/^([^=!]*)(!?)=?(.*)$/s);
      return { kind, text, level, negated: Boolean(not), members };
    });
  }

  level(name) {
    return Object.hasOwn(this.cube.levels, name) ? this.cube.levels[name] : { caption: name, above: [], below: [] };
  }

  go() {
    location.hash = this.hash;
  }

  /** Replace parameters, each with a value, a list or nothing. Any change goes back to the first page. */
  set(changes) {
    const params = new URLSearchParams(this.params);
    for (const [name, values] of Object.entries({ offset: null, ...changes })) {
      params.delete(name);
      for (const value of [values].flat()) if (value) params.append(name, value);
    }
    return new View(this.model, params);
  }

  /** Put levels on the axes. A sort may name a column that is then gone, so only a plain measure's is kept. */
  arrange(rows, pivot = this.pivot, subtotals = this.params.has("rollup")) {
    const levels = [...new Set(rows)].filter((level) => level !== pivot);
    const sort = this.params.getAll("sort").filter((text) => !pivot && this.measures.includes(text.split(":")[0]));
    const top = levels.length && this.params.get("top");
    // With no parameter at all, the page would start over.
    const measure = levels.length ? this.params.getAll("measure") : this.measures;
    return this.set({ measure, by: !subtotals && levels, rollup: subtotals && levels, pivot, sort, top });
  }

  swap() {
    return this.arrange([...this.rows.slice(0, -1), ...(this.pivot ? [this.pivot] : [])], this.rows.at(-1) ?? null);
  }

  substitute(old, level) {
    if (this.pivot === old) return this.arrange(this.rows, level);
    const rows = this.rows.includes(old) ? this.rows.map((own) => (own === old ? level : own)) : [...this.rows, level];
    return this.arrange(rows, this.pivot === level ? null : this.pivot);
  }

  filter(kind, text) {
    return this.set({ [kind]: [...new Set([...this.params.getAll(kind), text])] });
  }

  unfilter(isGone) {
    const kept = this.filters.filter((filter) => !isGone(filter));
    return this.set(Object.fromEntries(FILTERS.map((name) => [name, kept.filter(({ kind }) => kind === name).map(({ text }) => text)])));
  }

  /** Keep only these members, given as [level, key] pairs. */
  keep(members) {
    return members.reduce((view, [level, key]) => view.filter("slice", `${level}=${key}`), this);
  }

  /** The level on an axis that a column stands for: itself, or a finer one whose path it is part of. */
  placed(level) {
    return [...this.rows, this.pivot].find((own) => own === level || this.level(own).above.includes(level)) ?? level;
  }

  /** Look inside a member, which is the last of its `path`, by another level. */
  drill(path, into) {
    return this.keep(path).substitute(this.placed(path.at(-1)[0]), into);
  }

  /** Undo a step of drilling down. */
  rollUp(level) {
    const parent = this.level(level).above.at(-1);
    return this.unfilter((filter) => filter.level === parent && filter.kind !== "dice" && !filter.negated).substitute(level, parent);
  }

  /** The fact rows behind a cell of a measure. */
  through(members, measure) {
    return this.keep(members).set({ drill_through: "true", sort: null, top: null, having: null, limit: null,
      measure: measure && this.cube.facts > 1 ? measure : this.params.getAll("measure") });
  }
}
