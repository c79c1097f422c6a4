// Starts the page, and keeps it in step with the server.

import { get } from "./api.js";
import { overview } from "./commands.js";
import { $, fillSelect, labels, toast } from "./dom.js";
import { showInstead, showProgress, showSession } from "./panels.js";
import { FILTERS, ORDERS } from "./queue.js";
import {
  advice,
  awaited,
  connection,
  editor,
  news,
  open,
  queue,
  render,
  saver,
  session,
  showCurrent,
  trials,
  view,
} from "./stage.js";

const POLL_MS = 200;

/** Learn of participants read since the last look, and of what other tabs and people did. */
let stale = false;
async function synchronise() {
  const before = { ...session };
  const now = await get("session");
  const first = !before.identity;
  if (first) Object.assign(view, now.view, JSON.parse(sessionStorage.getItem(now.identity)));
  // The count of edits cannot be compared while some of ours are under way.
  const comparable = !saver.jobs.length && before.edits === session.edits;
  Object.assign(session, now, !first && !comparable && { edits: session.edits });
  // It stays set until the lists have arrived, in case the connection breaks before they do.
  stale ||= !first && (before.blind !== now.blind || (comparable && before.edits !== now.edits));
  showSession(session);
  const wanted = session.participants.filter((name) => stale || !queue.tables.has(name));
  await Promise.all(
    wanted.map(async (participant) => {
      queue.learn(participant, await get("index", { participant }));
    }),
  );
  if (stale) trials.forget();
  if (admitted !== `${queue.tables.size} ${session.loading}`) admit();
  if (stale || (!editor.trial && !awaited && queue.current)) await reopen();
  stale = false;
  showProgress(queue, view, session);
  if (!overview.rows.length) overview.reload();
  if (queue.tables.size) advice.refresh();
}

/** Show the current trial as the server now has it, without getting in the way of work on it. */
async function reopen() {
  const [row, shown] = [queue.current, editor.trial];
  if (!shown) return row && showCurrent();
  const { saved } = shown;
  const trial = await trials.fetch(row);
  const busy = awaited || shown.saved !== saved || saver.waitsFor(shown) || editor.dragged;
  if (editor.trial !== shown || busy) return;
  shown.condition = trial.condition;
  if (String(trial.saved.revision) !== String(saved.revision)) open(trial);
  render();
}

/** Newly read trials join the queue behind those already seen. */
let admitted;
function admit() {
  admitted = `${queue.tables.size} ${session.loading}`;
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
  } else if (!session.loading || !view.at || queue.tables.has(view.at[0])) {
    queue.resume(view, view.at && queue.find(...view.at));
    if (view.aside) queue.visit(queue.find(...view.aside) ?? null);
    showCurrent();
  }
}

let synchronising = Promise.resolve();
function catchUp() {
  synchronising = synchronising.then(synchronise).catch(({ message }) => {
    if (connection.state === "connected") (editor.trial ? toast : showInstead)(message);
  });
  return synchronising;
}

showInstead("Reading the recordings…");
addEventListener("focus", catchUp);
news.addEventListener("outdated", catchUp);
await catchUp();
connection.announce();
while (session.loading ?? true) {
  await new Promise((resolve) => setTimeout(resolve, editor.trial ? 5 * POLL_MS : POLL_MS));
  if (connection.state === "connected") await catchUp();
}
