// What each key, button, list and dialog does.

import { put } from "./api.js";
import { ask, bindDialogs } from "./dialogs.js";
import { $, clamp, toast } from "./dom.js";
import { onChoice } from "./intent.js";
import { bind } from "./keys.js";
import { strongestUnmarked } from "./marks.js";
import { Overview } from "./overview.js";
import {
  advice,
  awaited,
  closeup,
  editor,
  fit,
  open,
  outdated,
  plot,
  queue,
  remember,
  render,
  saver,
  session,
  showCurrent,
  view,
} from "./stage.js";

export const overview = new Overview(queue, visit);

function moveTo(row) {
  queue.moveTo(row);
  return showCurrent();
}

function visit(row) {
  queue.visit(row);
  return showCurrent();
}

const back = () => queue.aside && visit(null);

function step(by) {
  const row = queue.rows[queue.at + by];
  if (queue.aside) back();
  else if (row) moveTo(row);
  else toast(`This is the ${by > 0 ? "last" : "first"} trial in the list.`);
}

function goUnreviewed() {
  const row = queue.nextUnreviewed(queue.at, queue.current);
  if (row) moveTo(row);
  else toast("No other trial in this list is unreviewed.");
}

function decide(action, change) {
  const { openedUnreviewed } = editor.trial;
  if (!editor.commit(action, change)) return;
  const atEnd = queue.at + 1 >= queue.rows.length;
  if (queue.aside) back();
  else if (atEnd || (queue.sampling && openedUnreviewed)) goUnreviewed();
  else step(1);
}

async function travel(action, from, to) {
  const last = from.at(-1);
  if (!last) return toast(`Nothing to ${action}.`);
  if (!editor.mayEdit()) return;
  const row = queue.find(last.participant, last.trial);
  const adjacent = [-1, 1].some((by) => queue.rows[queue.at + by] === row);
  if (row === queue.current || (await (adjacent ? moveTo : visit)(row)))
    editor.travel(action, from, to);
}

function find(number) {
  const { participant } = editor.trial;
  const row = queue.find(participant, number);
  if (!row) toast(`${participant} has no trial ${number}.`);
  // In the order of recording, a trial's number is a place in the list.
  else if (view.order === "recorded" && queue.rows.includes(row)) moveTo(row);
  else visit(row);
}

function look(change) {
  Object.assign(view, change);
  render();
  remember();
}

const nudge = (seconds) => editor.moveTo(editor.time + seconds, "nudge");
const zoom = (factor) =>
  plot.zoom(factor, clamp(editor.time ?? (plot.from + plot.to) / 2, plot.from, plot.to));
const gain = (factor) => look({ gain: clamp(view.gain * factor, 1 / 64, 64) });
const setBlind = (blind) => put("blind", { blind }).then(outdated, ({ message }) => toast(message));

const ANYWHERE = {
  next: () => step(1),
  previous: () => step(-1),
  unreviewed: goUnreviewed,
  back,
  overview() {
    const row = queue.current ?? queue.scope(view)[0];
    if (row) overview.open(row);
  },
  blind: () => (session.blind ? ask("unblind") : setBlind(true)),
  help: () => ask("help"),
};

const ON_TRIAL = {
  accept: () => decide("accept", {}),
  reject: () => editor.mayEdit() && ask("reject"),
  lift: () => editor.liftRejection(),
  reset: () => editor.reset(),
  undo: () => travel("undo", editor.done, editor.undone),
  redo: () => travel("redo", editor.undone, editor.done),
  earlier: () => nudge(-1 / editor.trial.rate),
  later: () => nudge(1 / editor.trial.rate),
  muchEarlier: () => nudge(-0.005),
  muchLater: () => nudge(0.005),
  toPointer() {
    const pointer = plot.pointer ?? closeup.pointer;
    if (pointer) editor.moveTo((plot.pointer ? plot : closeup).time(pointer.offsetX), "move");
    else toast("Point at a trace first.");
  },
  toRise: () => editor.moveToRise(),
  select: () => editor.selectNext(1),
  selectPrevious: () => editor.selectNext(-1),
  edge: () => editor.switchEdge(),
  add: () => editor.add(strongestUnmarked(editor.trial, editor.bursts)),
  split: () => editor.split(),
  hand: () => editor.switchHand(),
  remove: () => editor.remove(),
  find() {
    $("find-title").textContent = `Go to a trial of ${editor.trial.participant}`;
    ask("find");
  },
  zoomIn: () => zoom(1.6),
  zoomOut: () => zoom(1 / 1.6),
  panLeft: () => plot.pan((plot.from - plot.to) / 8),
  panRight: () => plot.pan((plot.to - plot.from) / 8),
  gainUp: () => gain(Math.SQRT2),
  gainDown: () => gain(Math.SQRT1_2),
  fit() {
    plot.magnification = closeup.magnification = 1;
    fit();
    look({ gain: 1 });
  },
  threshold: () => look({ threshold: !view.threshold }),
  profile: () => look({ profile: !view.profile }),
};

bind((name) => {
  if (!session.identity || plot.drag || closeup.drag) return;
  if (ANYWHERE[name]) ANYWHERE[name]();
  else if (editor.trial && !awaited) ON_TRIAL[name]();
});

bindDialogs({
  onReject: (reason) => decide("reject", { status: "rejected", reason }),
  onFind: find,
  onUnblind: () => setBlind(false),
});

for (const name of ["participant", "show", "order"]) {
  onChoice($(name), () => {
    view[name] = $(name).value;
    queue.resume(view);
    showCurrent();
    advice.refresh();
  });
  $(name).addEventListener("keydown", ({ key, repeat }) => {
    if (key === "Escape") $(name).blur();
    else if (key !== "Tab" && !repeat) toast("The keys are on this list. Esc returns to the trial.");
  });
}

$("trouble-insist").addEventListener("click", () => saver.insist());
$("trouble-yield").addEventListener("click", () => {
  saver.abandon();
  if (editor.trial) open(editor.trial);
  render();
  outdated();
});
