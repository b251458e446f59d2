// Routing. The page and its view are the URL's fragment, as in #/explore?by=month.

import { ask, secret } from "./api.js";
import { button, card, empty, h, problem, show } from "./dom.js";
import { editor } from "./editor.js";
import { explore } from "./explore.js";
import { overview } from "./overview.js";
import { loads, models } from "./reports.js";

const PAGES = { "": overview, explore, query: editor, models, loads };
const main = document.querySelector("main");
const signOut = document.getElementById("sign-out");

let leaving = new AbortController();
let model = null;

async function route() {
  if (location.hash.startsWith("#token=")) {
    secret.set(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/");
  }
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · mart`;
  }
  signOut.hidden = !secret.get();
  if (main.dataset.page !== name) show(main);
  main.dataset.page = name;
  try {
    if (!model || model.stale) model = await ask("model", { signal });
    document.getElementById("name").textContent = model.name;
    if (!Object.hasOwn(PAGES, name)) show(main, card(null, empty("There is no such page.", "Choose one above.")));
    else await PAGES[name]({ main, model, params: new URLSearchParams(query), signal });
  } catch (error) {
    if (error.status === 401) signIn();
    else if (!signal.aborted) show(main, problem(error, button("Try again", route)));
  }
}

function signIn() {
  const refused = Boolean(secret.get());
  secret.forget();
  signOut.hidden = true;
  model = null;
  const input = h("input", { type: "password", id: "secret", required: true, pattern: "[ -~]+" });
  const onsubmit = (event) => {
    event.preventDefault();
    secret.set(input.value.trim());
    route();
  };
  show(main, h("form", { class: "card sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    h("label", { for: "secret" }, "Enter the secret that ", h("code", {}, "mart serve"), " printed, or its MART_TOKEN."),
    input,
    refused && problem(new Error("That secret is not this server's.")),
    h("button", { class: "primary" }, "Open the mart")));
  input.focus();
}

function ago(moment) {
  const minutes = Math.max(0, (Date.now() - Date.parse(moment)) / 60_000);
  const [size, unit] = minutes < 90 ? [1, "minute"] : minutes < 48 * 60 ? [60, "hour"] : [24 * 60, "day"];
  return minutes < 1 ? "just now" : new Intl.RelativeTimeFormat("en").format(-Math.round(minutes / size), unit);
}

addEventListener("freshness", ({ detail: { generation, latest, loaded } }) => {
  const parts = [latest && `Data to ${latest}`, loaded && `loaded ${ago(loaded)}`, `generation ${generation}`];
  document.getElementById("freshness").textContent = parts.filter(Boolean).join(" · ");
  if (model && model.freshness.generation !== generation) model.stale = true;
});
signOut.addEventListener("click", () => {
  secret.forget();
  location.reload();
});
addEventListener("hashchange", route);
route();
