// The questions that the page asks. Each is answered by Enter or a click, never by typing alone.

import { $, element } from "./dom.js";

const REASONS = [
  "no clear onset",
  "tonic activity",
  "artefact",
  "noisy signal",
  "electrode problem",
];

export function ask(id) {
  $(id).querySelector("form").reset();
  $(id).returnValue = "";
  $(id).showModal();
}

export function bindDialogs({ onReject, onFind, onUnblind }) {
  const typed = () => $("reason").value.trim();
  const listed = () => REASONS.find((_, i) => typed() === String(i + 1));
  const reject = (reason) => {
    $("reject").close();
    onReject(reason);
  };
  const buttons = REASONS.map((reason, i) => {
    const button = element("button", element("kbd", i + 1), reason);
    button.addEventListener("click", () => reject(reason));
    return button;
  });
  const highlight = (chosen) =>
    buttons.forEach((button, i) => (button.ariaPressed = REASONS[i] === chosen));
  $("reasons").append(...buttons);
  $("reason").addEventListener("input", () => highlight(listed()));
  $("reject").addEventListener("reset", () => highlight());
  $("reject").addEventListener("submit", () => reject(listed() ?? typed()));
  $("find").addEventListener("submit", () => onFind($("number").valueAsNumber));
  $("unblind").addEventListener("close", ({ target }) => target.returnValue && onUnblind());
  for (const button of document.querySelectorAll("[data-cancel]"))
    button.addEventListener("click", () => button.closest("dialog").close());
}
