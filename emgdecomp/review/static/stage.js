// The trial on screen: the page's parts, and how the queue's current trial comes to be shown.

import { Advice } from "./advice.js";
import { put, server } from "./api.js";
import { Connection } from "./connection.js";
import { $ } from "./dom.js";
import { Editor } from "./editor.js";
import { showInstead, showProgress, showSaving, showTrial } from "./panels.js";
import { Plot } from "./plot.js";
import { Queue } from "./queue.js";
import { Saver } from "./saver.js";
import { Trials } from "./trials.js";

const AHEAD = [1, 2, 3, 0, -1];
const CLOSEUP_SECONDS = 0.1;

/** How the reviewer has set the page, and what the server last said of the review. */
export const view = {};
export const session = {};
/** Sends `outdated` when the server may know more than the page. */
export const news = new EventTarget();
export const outdated = () => news.dispatchEvent(new Event("outdated"));

export const queue = new Queue();
export const advice = new Advice(queue, view, session);
export const saver = new Saver({
  onSaved(trial) {
    session.edits += 1;
    trials.keep(queue.confirm(trial), Promise.resolve(trial));
    advice.refresh();
  },
  onChange() {
    showProgress(queue, view, session);
    describe();
    // A restarted server may have other marks, so the page starts afresh once nothing is unsaved.
    if (connection.rejoined && !saver.jobs.length) location.replace(`?token=${server.token}`);
  },
});
export const connection = new Connection(session, {
  onChange() {
    describe();
    if (connection.state !== "connected") return;
    saver.send();
    if (!connection.rejoined) outdated();
  },
  onNews: outdated,
});
export const trials = new Trials(saver);
export const editor = new Editor(saver, render);
export const plot = new Plot($("plot"), editor, view, { closeup: false });
export const closeup = new Plot($("closeup"), editor, view, { closeup: true });

function describe() {
  showSaving(saver, connection);
  if (editor.trial) showTrial(editor, view, session);
}

let centredOn;
export function render() {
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

export function fit() {
  // One span serves most trials, so that the eye learns the time scale.
  plot.show(-0.15, Math.max(0.85, (editor.trial.rt ?? 1.3) + 0.2));
  closeup.show(0, CLOSEUP_SECONDS);
  centredOn = undefined;
}

/** The request for a trial that is not yet on screen. Until it is, nothing can be edited. */
export let awaited = null;

/** Resolves to whether the queue's current trial is on screen. */
export async function showCurrent() {
  const row = queue.current;
  showProgress(queue, view, session);
  if (advice.shownFor !== advice.participant) advice.refresh();
  if (!row) {
    editor.trial = awaited = null;
    showInstead(
      session.loading ? "Reading the recordings…" : "No trial matches. Choose other trials above.",
    );
    return false;
  }
  remember();
  const request = (awaited = {});
  $("workspace").ariaBusy = true;
  const trial = await trials.fetch(row).catch((error) => error);
  if (awaited !== request) return false;
  awaited = $("workspace").ariaBusy = null;
  if (trial instanceof Error) {
    editor.trial = null;
    const why = connection.state === "connected" ? `: ${trial.message}` : " until the server is back.";
    showInstead(`${row.participant}, trial ${row.trial} cannot be shown${why}`);
    return false;
  }
  showInstead();
  open(trial);
  fit();
  render();
  // After the frame is drawn: on a small computer the server would slow it down.
  requestAnimationFrame(() => setTimeout(fetchAhead));
  return true;
}

export function open(trial) {
  const openedUnreviewed = trial.state.status === "unreviewed";
  editor.open(Object.assign(trial, { chosenBy: queue.chosenBy, openedUnreviewed }));
}

function fetchAhead() {
  for (const row of AHEAD.map((step) => queue.rows[queue.at + step])) if (row) trials.fetch(row);
}

let rememberTimer;
export function remember() {
  clearTimeout(rememberTimer);
  const address = (row) => (row ? [row.participant, row.trial] : null);
  Object.assign(view, { at: address(queue.rows[queue.at]), aside: address(queue.aside) });
  sessionStorage.setItem(session.identity, JSON.stringify(view));
  // Losing one's place is not worth an alarm; a failed edit raises its own.
  rememberTimer = setTimeout(() => put("view", view).catch(() => {}), 150);
}
