// Keeps each key and click with the control that it was meant for, so that none edits by accident.

const CONTROLS = "button, canvas, input, select, dialog";

/** Whether a key belongs to a dialog or to the control in focus, and so is no shortcut. */
export function takesKeys({ target, key }) {
  if (document.querySelector("dialog[open]")) return true;
  // A control keeps the focus for a moment after its dialog has closed.
  if (!target.checkVisibility()) return false;
  return target.matches([" ", "Enter"].includes(key) ? "button, input, select" : "input, select");
}

/** Calls `chosen` on each change of a list. Only a choice by mouse is final, and calls `leave`. */
export function onChoice(select, chosen, leave = () => select.blur()) {
  let byKeyboard = false;
  select.addEventListener("pointerdown", () => (byKeyboard = false));
  select.addEventListener("keydown", () => (byKeyboard = true));
  select.addEventListener("change", () => {
    if (!byKeyboard) leave();
    chosen();
  });
}

// The second half of a double-click lands on whatever the first half uncovered.
let firstClicked;
function swallowStray(event) {
  const control = event.target.closest?.(CONTROLS);
  if (event.detail <= 1) {
    if (event.type === "mousedown") firstClicked = control;
    return;
  }
  if (!control || (control === firstClicked && !control.matches("button:not([data-repeats])")))
    return;
  event.preventDefault();
  event.stopPropagation();
  // The press came first as a pointer event, which has no count of clicks.
  control.dispatchEvent(new Event("strayclick"));
}
for (const type of ["mousedown", "click", "dblclick"]) addEventListener(type, swallowStray, true);

// A held key would go on to press whatever takes the focus, or type into the dialog that it opened.
let firstPressed;
addEventListener(
  "keydown",
  (event) => {
    const { repeat, target, key } = event;
    if (!repeat) firstPressed = target;
    else if (target !== firstPressed || (key === "Enter" && !target.matches("[data-repeats]")))
      event.preventDefault();
  },
  true,
);
