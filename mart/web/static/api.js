// Requests to the server, with the secret.

import { dialog, h, problem } from "./dom.js";

const KEY = "mart-secret";

export const secret = {
  get: () => localStorage.getItem(KEY),
  set: (text) => localStorage.setItem(KEY, text),
  forget: () => localStorage.removeItem(KEY),
};

let pending = 0;

function track(change) {
  pending += change;
  document.body.classList.toggle("loading", pending > 0);
  document.getElementById("progress").textContent = pending ? "Loading…" : "";
}

async function send(path, { body, signal, quiet } = {}) {
  const headers = { "content-type": "application/json" };
  if (secret.get()) headers.authorization = `Bearer ${secret.get()}`;
  if (!quiet) track(+1);
  try {
    const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal };
    const response = await fetch(`api/${path}`, request).catch((error) => {
      throw signal?.aborted ? error : new Error("The server cannot be reached. Is `mart serve` still running?");
    });
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
    throw Object.assign(new Error(error), { status: response.status });
  } finally {
    if (!quiet) track(-1);
  }
}

export async function ask(path, options) {
  const answer = await (await send(path, options)).json();
  if (answer.freshness) dispatchEvent(new CustomEvent("freshness", { detail: answer.freshness }));
  return answer;
}

export const EXPORTS = { csv: "CSV", xlsx: "Excel", json: "JSON", parquet: "Parquet" };

/** Menu items that save a result. `request(format)` gives its path and options. */
export const exports = (name, request) =>
  Object.entries(EXPORTS).map(([format, label]) => [label, async () => {
    try {
      const href = URL.createObjectURL(await (await send(...request(format))).blob());
      h("a", { href, download: `${name}.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      dialog("The export failed", () => problem(error));
    }
  }]);
