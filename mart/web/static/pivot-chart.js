// The chart above the pivot table: one measure, with time or the first level across and the rest as series.

import { chart, MOST_SERIES } from "./chart.js";
import { card, h, notes, segmented, show } from "./dom.js";
import { isLevel, labelPlaces } from "./grid.js";
import { UNKNOWN } from "./view.js";

const MOST_BARS = 40;
let charted = null;

/** Each detail cell of a measure, with the members that lead to it from the rows and then the column. */
function cellsOf(view, { grid, keys }, measure) {
  const places = labelPlaces(grid);
  const levels = grid.columns.filter(isLevel).map(({ name }) => name);
  return grid.shown.flatMap((texts, n) => {
    if (keys[n] && keys[n].length < levels.length) return [];
    const own = levels.map((level, depth) => ({ level, name: texts[places[depth]], keys: keys[n]?.slice(depth, depth + 1) }));
    return grid.columns.flatMap((column, place) => {
      if (column.measure !== measure || (column.member && !column.keys.length)) return [];
      const members = column.member ? [...own, { level: view.pivot, name: column.member, keys: column.keys }] : own;
      return { members, value: grid.rows[n][place], text: texts[place] };
    });
  });
}

/** Names for groups of members. The last member's alone serves when it tells them apart, as a month does. */
function shortNames(groups) {
  const last = groups.map((members) => members.at(-1)?.name ?? "");
  return new Set(last).size === last.length ? last : groups.map((members) => members.map(({ name }) => name).join(" · "));
}

function draw(view, answer, open) {
  const { grid } = answer;
  const cells = cellsOf(view, answer, charted);
  const levels = cells[0]?.members.map(({ level }) => level) ?? [];
  if (!levels.length) return null;
  const family = ({ level }) => view.level(level).hierarchy ?? level;
  const leader = levels.find((level) => view.level(level).time) ?? levels[0];
  const isAcross = (member) => family(member) === family({ level: leader });
  const isTime = Boolean(view.level(leader).time);
  const dated = cells.filter(({ members }) => !isTime || members.filter(isAcross).at(-1).name !== UNKNOWN);

  const id = (members) => JSON.stringify(members);
  const distinct = (keep) => [...new Map(dated.map(({ members }) => [id(members.filter(keep)), members.filter(keep)])).values()];
  const [across, others] = [distinct(isAcross), distinct((member) => !isAcross(member))];
  const order = (members) => members.flatMap(({ keys }) => keys ?? []).join();
  // Rows that are sorted, or grouped by another level first, do not come in the order of time.
  if (isTime && (view.params.has("sort") || !isAcross({ level: levels[0] })) && view.level(leader).dated) {
    across.sort((a, b) => order(a).localeCompare(order(b), "en", { numeric: true }));
  }
  const lines = isTime && across.length > 3 && (view.level(leader).dated || !view.params.has("sort"));
  const [points, series] = [lines ? across : across.slice(0, MOST_BARS), others.slice(0, MOST_SERIES)];
  const found = new Map(dated.map((cell) => [id([cell.members.filter(isAcross), cell.members.filter((own) => !isAcross(own))]), cell]));
  const { caption, percent } = grid.columns.find(({ measure }) => measure === charted);
  const data = {
    labels: shortNames(points),
    series: shortNames(series).map((name, n) => {
      const own = points.map((members) => found.get(id([members, series[n]])));
      return { name: name || caption, values: own.map((cell) => cell?.value), texts: own.map((cell) => cell?.text) };
    }),
    percent,
    lines,
  };
  const pick = (n) => points[n].every(({ keys }) => keys) && open(points[n].flatMap(({ keys }) => keys), data.labels[n]);
  return [chart(data, { pick, height: 200 }), notes([
    grid.total > grid.size && "The chart shows this page of the table.",
    points.length < across.length && `The chart has the first ${points.length} of ${across.length} members.`,
    series.length < others.length && `The chart has the first ${series.length} of ${others.length} series.`,
    dated.length < cells.length && "Undated rows are left out of the chart.",
  ].filter(Boolean))];
}

export function pivotChart(view, answer, open) {
  const captions = Object.fromEntries(answer.grid.columns.filter(({ measure }) => measure).map((own) => [own.measure, own.caption]));
  if (!Object.hasOwn(captions, charted)) [charted] = Object.keys(captions);
  const element = card(null);

  function choose(measure) {
    charted = measure;
    const content = draw(view, answer, open);
    const several = Object.keys(captions).length > 1;
    const heading = several ? segmented("Measure in the chart", captions, charted, choose) : h("h2", {}, captions[charted]);
    show(element, h("div", { class: "bar" }, heading), content);
    return content && element;
  }

  return choose(charted);
}
