// Each command's keys, declared once for the keyboard, the buttons and the help.

import { $, element } from "./dom.js";
import { takesKeys } from "./intent.js";

const KEYS = {
  Decide: {
    accept: ["Accept and go on", "Enter", "Space"],
    reject: ["Reject with a reason", "R"],
    lift: ["Lift the rejection", "L"],
    reset: ["Back to automatic, unreviewed", "U"],
    undo: ["Undo", "Z", "Ctrl+Z"],
    redo: ["Redo", "Y", "Ctrl+Y", "Ctrl+Shift+Z"],
  },
  "Change marks": {
    earlier: ["One sample earlier", "←"],
    later: ["One sample later", "→"],
    muchEarlier: ["5 ms earlier", "Shift+←"],
    muchLater: ["5 ms later", "Shift+→"],
    toPointer: ["Move the mark to the pointer", "M"],
    toRise: ["Move it to where the activity rises", "P"],
    select: ["Select the next burst", "S"],
    selectPrevious: ["Select the previous burst", "Shift+S"],
    edge: ["Select its end, or its onset", "E"],
    add: ["Add at the strongest unmarked activity", "A"],
    split: ["Split the burst at its deepest dip", "X"],
    hand: ["Move the burst to the other hand", "H"],
    remove: ["Delete the burst", "D", "Delete", "Backspace"],
  },
  Go: {
    next: ["Next trial", "↓", "J"],
    previous: ["Previous trial", "↑", "K"],
    unreviewed: ["Next unreviewed trial", "N"],
    back: ["Back to your place in the list", "Esc"],
    find: ["Trial by number", "F"],
    overview: ["Overview of the participant", "O"],
  },
  Look: {
    zoomIn: ["Zoom in on the mark", "+", "="],
    zoomOut: ["Zoom out", "−"],
    panLeft: ["Pan left", ","],
    panRight: ["Pan right", "."],
    gainUp: ["More gain", "G"],
    gainDown: ["Less gain", "Shift+G"],
    fit: ["Fit the trial", "0"],
    threshold: ["Envelope and threshold", "T"],
    profile: ["Integrated profile", "I"],
    blind: ["Unblind, or blind again", "B"],
    help: ["This help", "?"],
  },
};

const MOUSE = [
  ["Move a mark, or pan", "drag"],
  ["Select a burst", "click"],
  ["Add a burst, or split one", "double-click"],
  ["Delete a burst", "right-click"],
  ["Zoom", "wheel"],
  ["Gain of one plot", "Shift+wheel"],
];

// A held key or a double-click must not accept or delete what nobody looked at.
const REPEATING = /earlier|later|next|previous|select|zoom|pan|gain/i;
const NAMES = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  " ": "Space",
  "-": "−",
};

const commands = Object.assign({}, ...Object.values(KEYS));
const commandOf = new Map(
  Object.entries(commands).flatMap(([name, [, ...keys]]) => keys.map((key) => [key, name])),
);

/** Shift is part of a symbol such as + or ?, and of the digits on a French keyboard. */
function chord({ key, shiftKey, ctrlKey, metaKey }) {
  const letter = /^[a-z]$/i.test(key);
  const shift = shiftKey && (letter || key.length > 1);
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shift ? "Shift+" : ""}${NAMES[key] ?? (letter ? key.toUpperCase() : key)}`;
}

export function bind(run) {
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.altKey || takesKeys(event)) return;
    const name = commandOf.get(chord(event));
    if (!name) return;
    event.preventDefault();
    if (!event.repeat || REPEATING.test(name)) run(name);
  });

  for (const button of document.querySelectorAll("[data-command]")) {
    const [description, key] = commands[button.dataset.command];
    button.append(element("kbd", key.replace("Shift+", "⇧")));
    button.title = description;
    button.addEventListener("click", () => run(button.dataset.command));
    button.toggleAttribute("data-repeats", REPEATING.test(button.dataset.command));
    // A click leaves the keys with the trial, so that Enter still accepts.
    button.addEventListener("mousedown", (event) => {
      event.preventDefault();
      document.activeElement.blur();
    });
  }

  const groups = [
    ...Object.entries(KEYS).map(([title, group]) => [title, Object.values(group)]),
    ["Mouse", MOUSE],
  ];
  const line = ([description, ...keys]) =>
    element("p", element("span", description), ...keys.map((key) => element("kbd", key)));
  $("keys").append(
    ...groups.map(([title, lines]) => element("section", element("h2", title), ...lines.map(line))),
  );
}
