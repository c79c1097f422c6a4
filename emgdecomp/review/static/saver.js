// Sends edits to the server one at a time, in order, and says truthfully where each stands.

import { put } from "./api.js";

const RETRY_MS = 3000;

const newId = () =>
  [...crypto.getRandomValues(new Uint8Array(6))]
    .map((b) => b.toString(16).padStart(2, "0"))
    .join("");

export class Saver {
  /** A trial's `saved` is the state that the server confirmed; its `state` is the one on screen. */
  constructor({ onSaved, onChange }) {
    Object.assign(this, { onSaved, onChange, jobs: [], failure: null, sending: false });
    addEventListener("beforeunload", (event) => this.jobs.length && event.preventDefault());
  }

  waitsFor(trial) {
    return this.jobs.some((job) => job.trial === trial);
  }

  save(trial, action) {
    const last = this.jobs.at(-1);
    // A held key outruns the disk; only the nudge that it ends on matters.
    if (action === "nudge" && last?.action === action && last.trial === trial && !last.sent)
      this.jobs.pop();
    const circumstances = { chosenBy: trial.chosenBy, blind: !trial.condition };
    this.jobs.push({ trial, action, state: trial.state, id: newId(), ...circumstances });
    this.send();
  }

  async send() {
    if (this.sending) return;
    this.sending = true;
    clearTimeout(this.timer);
    while (this.jobs.length && (await this.attempt(this.jobs[0])));
    this.sending = false;
    this.onChange();
  }

  async attempt(job) {
    const { trial, action, id, chosenBy, blind } = job;
    const { status, reason, bursts } = job.state;
    job.sent = true;
    try {
      // The id makes a repeat harmless when the edit was stored but the answer got lost.
      const address = {
        participant: trial.participant,
        trial: trial.trial,
        anchor: trial.anchor,
        base: trial.saved.revision,
      };
      const edit = { id, action, status, reason, bursts, blind, chosen_by: chosenBy };
      trial.saved = await put("trial", { ...address, ...edit });
    } catch ({ message, status: code, body }) {
      this.failure = { trial, message, theirs: code === 409 ? body.state : null };
      if (!code || code >= 500) this.timer = setTimeout(() => this.send(), RETRY_MS);
      return false;
    }
    this.failure = null;
    this.jobs.shift();
    if (!this.waitsFor(trial)) trial.state = trial.saved;
    this.onSaved(trial);
    return true;
  }

  /** Try again; after a conflict, knowingly replace the other edit. */
  insist() {
    const { trial, theirs } = this.failure;
    if (theirs) trial.saved = theirs;
    this.send();
  }

  /** Give up the unsaved edits of the trial that failed. */
  abandon() {
    if (this.sending) return;
    const { trial, theirs } = this.failure;
    trial.state = trial.saved = theirs ?? trial.saved;
    this.jobs = this.jobs.filter((job) => job.trial !== trial);
    this.failure = null;
    this.send();
  }
}
