// Building elements. Strings only ever become text nodes, so data is never read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace an element's content. The keyboard stays on the control with the same `data-key`, or else nearby. */
export function show(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...present(children));
  if (!focused || focused.isConnected) return;
  const twin = focused.dataset.key && element.querySelector(`[data-key="${CSS.escape(focused.dataset.key)}"]`);
  (twin || element.querySelector(".scroll"))?.focus({ preventScroll: true });
}

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, "data-key": attributes["aria-label"] ?? label, ...attributes }, label);

export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);

export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));

export const problem = (error, ...actions) =>
  h("div", { class: "problem", role: "alert" }, h("pre", {}, error.message), actions);

export const notes = (texts) => texts.length > 0 && h("div", { class: "note" }, texts.map((text) => h("p", {}, text)));

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function code(label, text) {
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  }, { class: "quiet", "aria-label": `Copy ${label}` });
  return h("div", { class: "code" }, h("h3", {}, label), copy, h("pre", { tabindex: 0 }, text));
}

/** Buttons of which one is pressed. `choices` maps values to labels. */
export const segmented = (label, choices, chosen, choose) =>
  h("div", { class: "segmented", role: "group", "aria-label": label },
    Object.entries(choices).map(([value, text]) =>
      button(text, () => choose(value), { "aria-pressed": String(value === chosen) })));

/** A modal dialog. `content` is given the function that closes it. */
export function dialog(title, content) {
  const box = h("dialog", { "aria-label": title, closedby: "any", onclose: () => box.remove() });
  const close = () => box.close();
  box.append(h("h2", {}, title), ...present([content(close)]), button("×", close, { class: "quiet close", "aria-label": "Close" }));
  document.body.append(box);
  box.showModal();
}

/** A dialog of choices. `groups` maps headings to lists of [label, action]. */
export function menu(title, groups) {
  dialog(title, (close) => Object.entries(groups).filter(([, items]) => items.length).map(([heading, items]) => [
    heading && h("h3", {}, heading),
    h("div", { class: "choices" }, items.map(([label, act]) => button(label, () => { close(); act(); }))),
  ]));
}
