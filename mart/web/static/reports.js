// The pages of loads and of models.

import { ask, exports } from "./api.js";
import { chart, chartData } from "./chart.js";
import { button, card, empty, h, menu, notes, show } from "./dom.js";
import { pager, plainTable } from "./grid.js";

const command = (text) => h("code", {}, text);

const place = ({ columns }, wanted) => columns.findIndex(({ name }) => name === wanted);

function listing(title, grid, none) {
  const partial = grid.total >= grid.size && `These are the latest ${grid.size}.`;
  return card(title, grid.total ? plainTable(grid, title, "caption") : none, notes([...grid.notes, partial].filter(Boolean)));
}

export async function loads({ main, params, signal }) {
  const { runs, files, changes, rejected } = await ask(`loads?${params}`, { signal });
  const go = (changed) => (location.hash = `#/loads?${new URLSearchParams(changed)}`);
  const file = params.get("file") ?? "";
  const [id, name, aside] = ["file_id", "file", "rejected"].map((wanted) => place(files, wanted));
  const choice = h("select", { class: "end", "aria-label": "File", "data-key": "file", onchange: ({ target }) => go({ file: target.value }) },
    h("option", { value: "" }, "Every file"),
    files.shown.filter((_, n) => files.rows[n][aside]).map((row) => h("option", { value: row[id], selected: row[id] === file }, row[name])));
  show(main,
    h("h1", {}, "Loads"),
    listing("Nightly runs", runs, empty("No nightly run yet.", command("mart schedule"), " sets one up.")),
    listing("Files", files, empty("No file has been loaded.")),
    card(null,
      h("div", { class: "bar" }, h("h2", {}, "Rejected rows"), choice.length > 1 && choice),
      rejected.total ? [plainTable(rejected, "Rejected rows", "caption"), pager(rejected, (offset) => go({ file, offset }))]
        : empty("No row has been rejected.", "Rows that ", command("--max-rejects"), " sets aside appear here, with their reasons.")),
    listing("Changes to the mart", changes));
}
const drawn = (grid, label, value, data = {}, options = {}) =>
  chart({ ...chartData(grid, [place(grid, label)], [place(grid, value)]), ...data }, options);

const panel = (title, about, ...content) => card(title, h("p", { class: "note" }, about), content);

function segmentsPanel(signal) {
  const content = h("div", { class: "stack" }, empty("Finding segments…", "This takes a few seconds after each load."));
  ask("segments", { signal, quiet: true }).then(
    ({ segments }) => show(content, plainTable(segments, "Segments", "caption"), notes(segments.notes)),
    (error) => show(content, empty("No segments were found.", error.message)));
  return panel("Suggested segments", ["To make segments a level of the cube, run ", command("mart mine cluster --save NAME"), "."], content);
}

const savedPanel = ({ cube, level, grid }) => card(null,
  h("div", { class: "bar" }, h("h2", {}, `Segments saved as ${level}`),
    h("a", { class: "end", href: `#/explore?${new URLSearchParams({ cube, by: level })}` }, "Explore them")),
  plainTable(grid, `Segments saved as ${level}`, "caption"), notes(grid.notes));

function callsPanel(calls) {
  const saving = (top) => exports("call-list", (format) => [`call-list?top=${top}&format=${format}`]);
  const save = () => menu("Export with contact details", { "The first 1,000": saving(1000), "The whole list": saving("") });
  return card(null,
    h("div", { class: "bar" }, h("h2", {}, "Call list"), calls.total > 0 && button("Export", save, { class: "end" })),
    calls.total ? [plainTable(calls, "Call list", "caption"), notes([`The first ${calls.total} are shown.`, ...calls.notes])]
      : empty("There is no current list.", calls.notes.join(" ") || [command("mart mine score"), " or the nightly run makes one."]));
}

export async function models({ main, signal }) {
  const { champion, configured, quality, lift, importance, drift, calls, saved } = await ask("models", { signal });
  const days = quality.shown.map((row) => row[place(quality, "through")] || `Model ${row[place(quality, "model")]}`);
  const trend = quality.total > 1 && drawn(quality, "trained_at_utc", "auc", { labels: days, lines: true, tight: true }, { height: 200 });
  const advice = configured ? ["Run ", command("mart mine train"), ", or let ", command("mart nightly"), " do it."]
    : ["Name a target under ", command("[mining]"), " in mart.toml, then run ", command("mart mine train"), "."];
  show(main,
    h("div", {}, h("h1", {}, "Models"), champion && h("p", { class: "note" }, `The champion is ${champion}.`)),
    champion ? [
      h("div", { class: "tiles wide" },
        panel("Quality over time", "Each model's AUC on recent rows that it had not seen, by the last day of its data. 0.5 is chance.",
          trend || h("div", { class: "figure" }, quality.shown.at(-1)?.[place(quality, "auc")])),
        panel("Lift", "How many times the average rate each tenth of the list achieved, best first.",
          drawn(lift, "decile", "lift", {}, { height: 200 })),
        panel("Importance", "Each feature's share of what moves the champion's scores.",
          drawn(importance, "feature", "importance", {}, { horizontal: true })),
        panel("Drift", "How far each feature has moved from the training rows, as a population stability index.",
          drift.total ? plainTable(drift, "Drift", "caption") : empty("Not measured yet.", command("mart mine score"), " measures it."))),
      callsPanel(calls),
      card("Every model", plainTable(quality, "Models", "caption")),
    ] : card(null, empty("No model has been trained yet.", advice)),
    saved.length ? saved.map(savedPanel) : configured && segmentsPanel(signal));
}
