// Small helpers for the page. Text always goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export function fillSelect(select, options, chosen) {
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  select.value = chosen;
}

export const labels = (choices) =>
  Object.entries(choices).map(([name, { label }]) => [name, label]);

let toastTimer;
export function toast(text) {
  Object.assign($("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 2500);
}

export const milliseconds = (seconds) =>
  seconds == null ? "–" : (seconds * 1000).toFixed(1).replace("-", "−");
export const count = (number) => number.toLocaleString("en");
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
