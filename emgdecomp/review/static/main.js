// Ties the queue, the editor, the plots and the keys together.

import { get, put } from "./api.js";
import { $, clamp, element, fillSelect, labels, toast } from "./dom.js";
import { Editor } from "./editor.js";
import { bind } from "./keys.js";
import { strongestUnmarked } from "./marks.js";
import { Overview } from "./overview.js";
import { showInstead, showProgress, showSaving, showSession, showTrial } from "./panels.js";
import { Plot } from "./plot.js";
import { FILTERS, ORDERS, Queue } from "./queue.js";
import { Saver } from "./saver.js";
import { Trials } from "./trials.js";

const REASONS = [
  "no clear onset",
  "tonic activity",
  "artefact",
  "noisy signal",
  "electrode problem",
];
const AHEAD = [1, 2, 3, -1];
const CLOSEUP_SECONDS = 0.1;
const POLL_MS = 200;

const view = {};
let session;
let editsKnown;

const queue = new Queue();
const saver = new Saver({
  onSaved(trial) {
    editsKnown += 1;
    trials.keep(queue.confirm(trial), Promise.resolve(trial));
  },
  onChange() {
    showProgress(queue, session);
    describe();
  },
});
const trials = new Trials(saver);
const editor = new Editor(saver, render);
const plot = new Plot($("plot"), editor, view, { closeup: false });
const closeup = new Plot($("closeup"), editor, view, { closeup: true });
const overview = new Overview(queue, go);

function describe() {
  showSaving(saver);
  if (editor.trial) showTrial(editor, view, session.reviewer);
}

let centredOn;
function render() {
  describe();
  if (!editor.trial) return;
  // The close-up holds still under a mark that is being moved, until the mark nears its edge.
  const time = editor.time ?? (editor.trial.rt ?? 0.5) - 0.1;
  const half = (closeup.to - closeup.from) / 2;
  const strayed = Math.abs(time - closeup.from - half) > 0.75 * half;
  if (!closeup.drag && (plot.drag || strayed || centredOn !== editor.mark))
    closeup.show(time - half, time + half);
  centredOn = editor.mark;
  plot.draw();
  closeup.draw();
}

function fit() {
  // One span serves most trials, so that the eye learns the time scale.
  plot.show(-0.15, Math.max(0.85, (editor.trial.rt ?? 1.3) + 0.2));
  closeup.show(0, CLOSEUP_SECONDS);
  centredOn = undefined;
}

/** Resolves to whether the row is on screen. Until then, keys that edit do nothing. */
let awaited = null;
async function go(row) {
  showProgress(queue, session);
  if (!row) {
    editor.trial = awaited = null;
    showInstead(
      session.loading ? "Reading the recordings…" : "No trial matches. Choose other trials above.",
    );
    return false;
  }
  queue.goTo(row);
  const request = (awaited = {});
  const trial = await trials.fetch(row).catch((error) => error);
  if (awaited !== request) return false;
  awaited = null;
  showProgress(queue, session);
  if (trial instanceof Error) {
    editor.trial = null;
    showInstead(`${row.participant}, trial ${row.trial} cannot be shown. ${trial.message}`);
    return false;
  }
  showInstead();
  editor.open(trial);
  fit();
  render();
  // After the frame is drawn: on a small computer the server would slow it down.
  requestAnimationFrame(() => setTimeout(fetchAhead));
  remember();
  return true;
}

function fetchAhead() {
  for (const row of AHEAD.map((step) => queue.rows[queue.at + step])) if (row) trials.fetch(row);
}

let rememberTimer;
function remember() {
  clearTimeout(rememberTimer);
  view.at = queue.current && [queue.current.participant, queue.current.trial];
  sessionStorage.setItem(location.search, JSON.stringify(view));
  // Losing one's place is not worth an alarm; a failed edit raises its own.
  rememberTimer = setTimeout(() => put("view", view).catch(() => {}), 150);
}

function step(by) {
  const row = queue.rows[queue.at + by];
  if (row) go(row);
  else
    toast(by > 0 ? "This is the last trial in the list." : "This is the first trial in the list.");
}

function goUnreviewed() {
  const row = queue.nextUnreviewed();
  if (row) go(row);
  else toast("No other trial in this list is unreviewed.");
}

function decide(action, status, reason) {
  if (!editor.commit(action, { status, reason })) return;
  if (queue.at + 1 < queue.rows.length) step(1);
  else goUnreviewed();
}

async function travel(action, from, to) {
  const last = from.at(-1);
  if (!last) return toast(`Nothing to ${action}.`);
  if (!editor.mayEdit()) return;
  const row = queue.find(last.participant, last.trial);
  if (row === queue.current || (await go(row))) editor.travel(action, from, to);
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

function ask(id) {
  $(id).querySelector("form").reset();
  $(id).returnValue = "";
  $(id).showModal();
}

async function setBlind(blind) {
  await put("blind", { blind }).then(catchUp, ({ message }) => toast(message));
}

const ANYWHERE = {
  next: () => step(1),
  previous: () => step(-1),
  unreviewed: goUnreviewed,
  blind: () => (session.blind ? ask("unblind") : setBlind(true)),
  help: () => ask("help"),
};

const ON_TRIAL = {
  accept: () => decide("accept", "accepted", ""),
  reject: () => editor.mayEdit() && ask("reject"),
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
  hand: () => editor.switchHand(),
  remove: () => editor.remove(),
  find() {
    $("find-title").textContent = `Go to a trial of ${editor.trial.participant}`;
    ask("find");
  },
  overview: () => overview.open(queue.current),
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
  if (!session || plot.drag || closeup.drag) return;
  if (ANYWHERE[name]) ANYWHERE[name]();
  else if (editor.trial && !awaited) ON_TRIAL[name]();
});

for (const name of ["participant", "show", "order"]) {
  $(name).addEventListener("change", ({ target }) => {
    view[name] = target.value;
    target.blur();
    queue.arrange(view);
    queue.at = 0;
    go(queue.nextUnreviewed(0) ?? queue.current);
  });
}

function reject(reason) {
  $("reject").close();
  decide("reject", "rejected", reason);
}
REASONS.forEach((reason, i) => {
  const button = element("button", element("kbd", i + 1), reason);
  button.addEventListener("click", () => reject(reason));
  $("reasons").append(button);
});
$("reject").addEventListener("submit", () => reject($("reason").value.trim()));
$("reject").addEventListener("keydown", (event) => {
  const reason = !$("reason").value && REASONS[event.key - 1];
  if (!reason) return;
  event.preventDefault();
  reject(reason);
});
$("find").addEventListener("submit", () => {
  const row = queue.find(editor.trial.participant, $("number").valueAsNumber);
  if (row) go(row);
  else toast(`${editor.trial.participant} has no trial ${$("number").value}.`);
});
$("unblind").addEventListener("close", ({ target }) => target.returnValue && setBlind(false));
$("trouble-insist").addEventListener("click", () => saver.insist());
$("trouble-yield").addEventListener("click", () => {
  saver.abandon();
  if (editor.trial) editor.open(editor.trial);
  render();
  catchUp();
});

/** Learn of participants read since the last look, and of what other tabs and people did. */
async function synchronise() {
  const before = session;
  const now = await get("session");
  const edited = before && !saver.jobs.length && now.edits !== editsKnown;
  if (!before) Object.assign(view, now.view, JSON.parse(sessionStorage.getItem(location.search)));
  if (!before || edited) editsKnown = now.edits;
  session = now;
  showSession(session);
  const fresh = session.participants.filter((name) => !queue.tables.has(name));
  await Promise.all(
    (edited ? session.participants : fresh).map(async (participant) => {
      queue.learn(participant, await get("index", { participant }));
    }),
  );
  if (!before || fresh.length || before.loading !== session.loading) admit();
  if (edited || (before && before.blind !== session.blind)) {
    trials.forget();
    await reopen();
  }
}

/** Show the current trial as the server now has it, without getting in the way of work on it. */
async function reopen() {
  const [row, shown] = [queue.current, editor.trial];
  if (!shown) return row && go(row);
  const { saved } = shown;
  const trial = await trials.fetch(row);
  if (
    editor.trial !== shown ||
    awaited ||
    shown.saved !== saved ||
    saver.waitsFor(shown) ||
    editor.dragged
  )
    return;
  shown.condition = trial.condition;
  if (String(trial.saved.revision) !== String(saved.revision)) editor.open(trial);
  render();
}

/** Newly read trials join the queue behind those already seen. */
function admit() {
  if (!session.loading && !queue.tables.has(view.participant)) view.participant = "";
  if (!FILTERS[view.show]) view.show = "all";
  fillSelect(
    $("participant"),
    [["", "All participants"], ...session.participants.map((name) => [name, name])],
    view.participant,
  );
  fillSelect($("show"), labels(FILTERS), view.show);
  fillSelect($("order"), labels(ORDERS), view.order);
  if (queue.current) {
    queue.arrange(view, queue.rows.slice(0, queue.at + 1));
    showProgress(queue, session);
  } else if (!session.loading || !view.at || queue.tables.has(view.at[0])) {
    queue.arrange(view);
    const stopped = view.at && queue.find(...view.at);
    go(queue.rows.includes(stopped) ? stopped : (queue.nextUnreviewed(0) ?? queue.current));
  }
}

let synchronising = Promise.resolve();
function catchUp() {
  synchronising = synchronising
    .then(synchronise)
    .catch(({ message }) => (editor.trial ? toast : showInstead)(message));
  return synchronising;
}

showInstead("Reading the recordings…");
addEventListener("focus", catchUp);
await catchUp();
while (session?.loading) {
  await new Promise((resolve) => setTimeout(resolve, editor.trial ? 5 * POLL_MS : POLL_MS));
  await catchUp();
}
