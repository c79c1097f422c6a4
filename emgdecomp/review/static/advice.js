// When to stop: what recent trials needed, and how many wrong onsets remain.

import { get } from "./api.js";
import { $, count } from "./dom.js";

const EVERY_MS = 400;
const VERDICTS = {
  early: "Too early to say when to stop",
  uneven: "No estimate yet",
  continue: "Worth going on",
  enough: "Further review is unlikely to matter",
  done: "Every usable trial is reviewed",
};

function estimate({ verdict, remaining, trials }, sampling) {
  if (remaining) {
    const { median, low, high } = remaining;
    const share = ((100 * high) / trials).toFixed(1);
    return (
      `Wrong onsets left: about ${count(median)} (95% interval ${count(low)} to ${count(high)}), ` +
      `so up to ${share}% of ${count(trials)} trials.`
    );
  }
  if (verdict === "done") return "";
  if (!sampling) return "For an estimate, review all trials with the most doubtful first.";
  return verdict === "early"
    ? "An estimate of the wrong onsets left comes after about 50 trials."
    : "Too many trials were passed over. Reload the page to get them next, and accept good ones too.";
}

export class Advice {
  constructor(queue, view, session) {
    Object.assign(this, { queue, view, session, wanted: false, busy: false });
  }

  /** A review by participant stops participant by participant. */
  get participant() {
    const { view, queue } = this;
    const own = view.order === "participant" && queue.rows[queue.at]?.participant;
    return view.participant || own || "";
  }

  async refresh() {
    this.wanted = true;
    if (this.busy) return;
    this.busy = true;
    while (this.wanted) {
      this.wanted = false;
      const participant = (this.shownFor = this.participant);
      await get("advice", { participant }).then(
        (advice) => this.show(advice, participant),
        () => {}, // A lost connection raises its own alarm, and asks again when it is back.
      );
      await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
    }
    this.busy = false;
  }

  show(advice, participant) {
    const { recent, recent_wrong: wrong } = advice;
    const partial = this.session.loading && !participant;
    const verdict = partial ? "early" : advice.verdict;
    $("advice").dataset.verdict = verdict;
    $("advice-verdict").textContent = VERDICTS[verdict];
    $("advice-recent").textContent = recent
      ? `${wrong} of the last ${recent} reviewed needed a change.`
      : "No trial is reviewed yet.";
    $("advice-scope").textContent = participant && `For ${participant} only`;
    $("advice-remaining").textContent = partial
      ? "Not every participant has been read."
      : estimate(advice, this.queue.sampling);
  }
}
