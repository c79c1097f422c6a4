// The words and numbers around the plots.

import { $, count, element, milliseconds } from "./dom.js";
import { CLASSES, counts, outcome } from "./marks.js";

const VERDICTS = {
  unreviewed: "Not reviewed",
  accepted: "Accepted",
  corrected: "Corrected",
  rejected: "Rejected",
  saving: "Saving…",
  failed: "Not saved",
};

const write = (id, text) => ($(id).textContent = text);
const button = (command) => document.querySelector(`[data-command="${command}"]`);
const nameOf = (trial) => `${trial.participant} · trial ${trial.trial}`;

export function showTrial({ trial, bursts, mark, done, undone, saver, rejected }, view, session) {
  const { pmt, mt, kind } = outcome(bursts, trial);
  const automatic = outcome(trial.automatic, trial).pmt;
  const { verdict, reason, who } = trial.saved;
  const status = saver.waitsFor(trial) ? (saver.failure ? "failed" : "saving") : verdict;
  const by = verdict !== "unreviewed" && who !== session.reviewer && `by ${who}`;
  const notes = [reason, by, verdict === "unreviewed" && !trial.lost && trial.onset_problem]
    .filter(Boolean)
    .join(" · ");
  $("title").replaceChildren(element("span", trial.participant), ` · trial ${trial.trial}`);
  $("title").title = nameOf(trial);
  write("status", VERDICTS[status]);
  $("status").dataset.status = status;
  $("note").title = write("note", notes);
  write("pmt", milliseconds(pmt));
  write(
    "pmt-was",
    automatic === pmt ? "" : `automatic ${automatic == null ? "none" : milliseconds(automatic)}`,
  );
  write("mt", milliseconds(mt));
  write("rt", milliseconds(trial.rt));
  write("class", CLASSES[kind]);
  $("class").dataset.class = kind;
  // Low doubt in the queue would give a random trial away, and earn it a lighter look.
  const hidden = trial.chosenBy !== "reviewer";
  Object.assign($("doubt"), { value: hidden ? 0 : trial.doubt, hidden });
  write("doubt-value", hidden ? "hidden" : trial.doubt.toFixed(2));
  write("excluded", exclusion(trial, bursts, pmt, session));
  button("lift").hidden = !rejected;
  button("accept").firstChild.textContent = rejected ? "Keep rejected" : "Accept";
  write(
    "mark",
    mark
      ? `${mark.edge === "onset" ? "Onset" : "End"}, ${bursts[mark.index].hand}`
      : "No burst marked",
  );
  $("condition").hidden = !trial.condition;
  write(
    "condition",
    Object.entries(trial.condition ?? {})
      .map((pair) => pair.join(": "))
      .join(" · "),
  );
  button("undo").disabled = !done.length;
  button("redo").disabled = !undone.length;
  for (const aid of ["threshold", "profile"]) button(aid).ariaPressed = view[aid];
}

/** Why `run` will leave the trial out, as far as a blind reviewer may know. */
function exclusion({ lost, state, onset_problem: problem, rt }, bursts, pmt, session) {
  if (lost) return `Excluded whatever you do: ${lost}`;
  if (state.status === "rejected") return "Will be excluded: rejected";
  if (pmt == null) return "Will be excluded: no onset";
  if (session.single_bursts_only && bursts.filter((burst) => counts(burst, rt)).length > 1)
    return "Will be excluded: multiple bursts";
  return state.status === "unreviewed" && problem ? `Excluded unless accepted: ${problem}` : "";
}

function tally(tables) {
  let [reviewed, trials] = [0, 0];
  for (const table of tables) {
    trials += table.size;
    for (const row of table.values()) if (row.verdict !== "unreviewed") reviewed += 1;
  }
  return { reviewed, trials, text: `${count(reviewed)} of ${count(trials)}` };
}

/** Progress is the whole study's, whichever trials the list shows. */
export function showProgress(queue, view, session) {
  const { reviewed, trials, text } = tally(queue.tables.values());
  const own = queue.tables.get(view.participant);
  const parts = [
    `${text} reviewed`,
    own && `${view.participant}: ${tally([own]).text}`,
    session.loading && `read ${session.participants.length} of ${session.expected} participants…`,
  ];
  $("count").title = write("count", parts.filter(Boolean).join(" · "));
  Object.assign($("progress"), { max: trials || 1, value: reviewed });
  write("position", `${count(queue.at + 1)} / ${count(queue.rows.length)}`);
  button("back").firstChild.textContent = `Back to ${count(queue.at + 1)}`;
  button("back").hidden = !queue.aside;
  $("position").hidden = Boolean(queue.aside);
}

export function showSaving({ jobs, failure }, { state: link, explanation }) {
  const away = link !== "connected";
  const state = failure ? "failed" : away ? "away" : jobs.length ? "saving" : "saved";
  $("saving").dataset.state = state;
  write("saving", { ...VERDICTS, saved: "✓ All saved", away: "Not connected" }[state]);
  $("trouble").hidden = !failure && !away;
  $("rejoin").hidden = link !== "restarted";
  $("trouble-insist").hidden = !failure || link === "restarted";
  $("trouble-yield").hidden = !failure;
  const sentences = [
    failure && `Your edit of ${nameOf(failure.trial)} was not saved.`,
    away ? explanation : failure?.message,
    !jobs.length && "No edit is lost.",
  ];
  write("trouble-text", sentences.filter(Boolean).join(" "));
  write("trouble-insist", failure?.theirs ? "Replace it with mine" : "Try again");
  write("trouble-yield", failure?.theirs ? "Keep the other edit" : "Discard the edit");
}

export function showSession({ study, reviewer, independent, blind, warnings }) {
  document.title = `${study} · review onsets`;
  $("reviewer").title = write("reviewer", independent ? `Independent: ${reviewer}` : reviewer);
  $("blind").firstChild.textContent = blind ? "Blind" : "Unblinded";
  $("blind").classList.toggle("open", !blind);
  $("warnings").hidden = !warnings.length;
  $("warnings").replaceChildren(...warnings.map((text) => element("p", text)));
}

/** A message in place of the trial, or the trial again if there is no message. */
export function showInstead(message = "") {
  $("workspace").classList.toggle("idle", Boolean(message));
  $("empty").hidden = !message;
  write("empty", message);
}
