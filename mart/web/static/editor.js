// The SQL and MDX editor.

import { ask, exports } from "./api.js";
import { button, card, code, empty, h, menu, notes, problem, segmented, show } from "./dom.js";
import { pager, plainTable } from "./grid.js";

const LANGUAGES = { sql: "SQL", mdx: "MDX" };
const drafts = {};

export async function editor({ main, model, params, signal }) {
  const language = params.has("mdx") ? "mdx" : "sql";
  const text = h("textarea", { spellcheck: "false", rows: 8, "aria-label": `${LANGUAGES[language]} query`, "data-key": "text" });
  text.value = params.get(language) || drafts[language] || model.examples[language];
  const result = h("div", {}, card(null, empty("Nothing has run yet.", "Edit the query, then press Run or Ctrl+Enter.")));
  const stop = button("Stop", () => running.abort(), { hidden: true });
  let running = new AbortController();

  async function run(query, offset = 0) {
    running.abort();
    const own = (running = new AbortController());
    stop.hidden = false;
    try {
      const body = { [language]: query };
      const answer = await ask(`${language}/page?offset=${offset}`, { body, signal: AbortSignal.any([signal, own.signal]) });
      const save = exports("query", (format) => [`${language}?format=${format}`, { body }]);
      show(result,
        card(null,
          answer.grid.total ? plainTable(answer.grid, "Result") : empty("The query gave no rows."),
          notes(answer.grid.notes),
          h("div", { class: "bar" }, pager(answer.grid, (to) => run(query, to)), h("span", { class: "note" }, `${answer.ms} ms`),
            button("Export", () => menu("Export as", { "": save }), { class: "end" }))),
        answer.plan && card("How it was answered", h("p", { class: "plan" }, answer.plan), code("SQL that ran", answer.sql)));
    } catch (error) {
      if (error.status === 401) dispatchEvent(new Event("hashchange"));
      else if (own === running) show(result, own.signal.aborted ? card(null, empty("The query was stopped.")) : problem(error));
    }
    if (own === running) stop.hidden = true;
  }

  function submit() {
    const hash = `#/query?${new URLSearchParams({ [language]: text.value })}`;
    if (hash !== location.hash) history.pushState(null, "", hash);
    run(text.value);
  }

  function insert(name) {
    text.setRangeText(name, text.selectionStart, text.selectionEnd, "end");
    drafts[language] = text.value;
    text.focus();
  }

  text.addEventListener("input", () => (drafts[language] = text.value));
  text.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit();
  });
  const names = Object.entries(model.names[language]).map(([heading, items], place) =>
    h("details", { open: place === 0 }, h("summary", {}, heading),
      h("div", { class: "names" }, items.map((name) => button(name, () => insert(name), { class: "quiet" })))));
  show(main, h("div", { class: "split" },
    h("div", { class: "stack" },
      card(null, text, h("div", { class: "bar" },
        button("Run", submit, { class: "primary" }), stop, h("span", { class: "note" }, "Ctrl+Enter"),
        h("span", { class: "end" }, segmented("Language", LANGUAGES, language, (to) => (location.hash = `#/query?${to}`))))),
      result),
    h("aside", { class: "card", "aria-label": "Names" }, h("h2", {}, language === "sql" ? "Tables" : "Cubes"), names)));
  result.className = "stack";
  if (params.get(language)) await run(text.value);
}
