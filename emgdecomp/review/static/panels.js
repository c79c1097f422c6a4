// The words and numbers around the plots.

import { $, count, element, milliseconds } from "./dom.js";
import { CLASSES, outcome } from "./marks.js";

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

export function showTrial({ trial, bursts, mark, done, undone, saver }, view, reviewer) {
  const { pmt, mt, kind } = outcome(bursts, trial);
  const automatic = outcome(trial.automatic, trial).pmt;
  const { verdict, reason, who } = trial.saved;
  const status = saver.waitsFor(trial) ? (saver.failure ? "failed" : "saving") : verdict;
  const by = verdict !== "unreviewed" && who !== reviewer && `by ${who}`;
  const notes = [reason, by, trial.problem || (verdict === "unreviewed" && trial.onset_problem)]
    .filter(Boolean)
    .join(" · ");
  write("title", nameOf(trial));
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
  Object.assign($("doubt"), { value: trial.doubt, title: trial.doubt.toFixed(2) });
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

export function showProgress({ rows, at }, session) {
  let reviewed = 0;
  for (const row of rows) reviewed += row.verdict !== "unreviewed";
  const reading = session.loading
    ? ` · read ${session.participants.length} of ${session.expected} participants…`
    : "";
  write("count", `${count(reviewed)} of ${count(rows.length)} reviewed${reading}`);
  write("position", `${count(at + 1)} / ${count(rows.length)}`);
  Object.assign($("progress"), { max: rows.length || 1, value: reviewed });
}

export function showSaving({ jobs, failure }) {
  const state = failure ? "failed" : jobs.length ? "saving" : "saved";
  $("saving").dataset.state = state;
  write("saving", { ...VERDICTS, saved: "✓ All saved" }[state]);
  $("trouble").hidden = !failure;
  if (!failure) return;
  write("trouble-text", `Your edit of ${nameOf(failure.trial)} was not saved. ${failure.message}`);
  write("trouble-insist", failure.theirs ? "Replace it with mine" : "Try again");
  write("trouble-yield", failure.theirs ? "Keep the other edit" : "Discard the edit");
}

export function showSession({ study, reviewer, independent, blind, warnings }) {
  document.title = `${study} · review onsets`;
  write("reviewer", independent ? `${reviewer}, independent` : reviewer);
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
