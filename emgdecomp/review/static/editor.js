// The trial on screen, the selected mark, every edit of it, and undo.

import { toast } from "./dom.js";
import { added, afterDip, around, counts, moved, outcome, rise, sameState } from "./marks.js";

export class Editor {
  constructor(saver, onChange) {
    Object.assign(this, {
      saver,
      onChange,
      trial: null,
      mark: null,
      dragged: null,
      done: [],
      undone: [],
    });
  }

  get bursts() {
    return this.dragged ?? this.trial?.state.bursts ?? [];
  }

  /** The selected edge's time, if anything is selected. */
  get time() {
    return this.bursts[this.mark?.index]?.[this.mark.edge];
  }

  open(trial) {
    Object.assign(this, { trial, dragged: null, nudging: false });
    this.selectMain();
  }

  selectMain() {
    const { bursts, trial } = this;
    const burst =
      outcome(bursts, trial).burst ?? bursts.find((b) => counts(b, trial.rt)) ?? bursts[0];
    this.mark = burst ? { index: bursts.indexOf(burst), edge: "onset" } : null;
  }

  select(mark) {
    Object.assign(this, { mark, nudging: false });
    this.onChange();
  }

  selectNext(step) {
    if (!this.hasMark()) return;
    const order = [...this.bursts.keys()].sort(
      (a, b) => this.bursts[a].onset - this.bursts[b].onset,
    );
    this.select({
      index: order.at((order.indexOf(this.mark.index) + step) % order.length),
      edge: "onset",
    });
  }

  switchEdge() {
    if (!this.hasMark() || this.bursts[this.mark.index].offset == null) return;
    this.select({ ...this.mark, edge: this.mark.edge === "onset" ? "offset" : "onset" });
  }

  hasMark() {
    if (!this.mark) toast("This trial has no burst. Press A, or double-click, to add one.");
    return Boolean(this.mark);
  }

  /** Work must not pile up behind an edit that is not on disk. */
  mayEdit() {
    if (this.saver.failure) toast("First settle the edit that was not saved, in the red bar.");
    return !this.saver.failure;
  }

  /** Returns whether the trial now is as asked. A rejection stays unless `change` lifts it. */
  commit(action, change, select = () => {}) {
    const { trial } = this;
    const allowed = this.mayEdit();
    const before = trial.state;
    const after = {
      ...before,
      status: before.status === "rejected" ? "rejected" : "accepted",
      ...change,
    };
    this.dragged = null;
    if (allowed && (before.contested || !sameState(before, after))) {
      if (action === "nudge" && this.nudging) this.done.at(-1).after = after;
      else this.done.push({ participant: trial.participant, trial: trial.trial, before, after });
      Object.assign(this, { undone: [], nudging: action === "nudge" });
      trial.state = after;
      this.saver.save(trial, action);
      select();
    }
    this.onChange();
    return allowed;
  }

  preview(time) {
    if (!this.mark) return;
    this.dragged = moved(this.trial, this.trial.state.bursts, this.mark, time);
    this.onChange();
  }

  drop(keep) {
    if (this.dragged && keep) return this.commit("drag", { bursts: this.dragged });
    this.dragged = null;
    this.onChange();
  }

  moveTo(time, action) {
    if (this.hasMark())
      this.commit(action, { bursts: moved(this.trial, this.bursts, this.mark, time) });
  }

  moveToRise() {
    if (!this.hasMark()) return;
    this.mark = { ...this.mark, edge: "onset" };
    this.moveTo(rise(this.trial, ...around(this.bursts, this.bursts[this.mark.index])), "move");
  }

  add({ hand, time }, bursts = this.bursts, action = "add") {
    const more = added(this.trial, bursts, hand, time);
    if (!more) return toast("That hand already has an onset there.");
    this.commit(
      action,
      { bursts: more },
      () => (this.mark = { index: more.length - 1, edge: "onset" }),
    );
  }

  split() {
    if (!this.hasMark()) return;
    const burst = this.bursts[this.mark.index];
    const time = afterDip(this.trial, burst);
    if (time == null) toast("This burst is too short to split.");
    else this.add({ hand: burst.hand, time }, this.bursts, "split");
  }

  switchHand() {
    if (!this.hasMark()) return;
    const { hands } = this.trial;
    const { hand, onset } = this.bursts[this.mark.index];
    const other = hands[(hands.indexOf(hand) + 1) % hands.length];
    this.add({ hand: other, time: onset }, this.bursts.toSpliced(this.mark.index, 1), "other hand");
  }

  remove(mark = this.mark) {
    if (this.hasMark())
      this.commit("delete", { bursts: this.bursts.toSpliced(mark.index, 1) }, () =>
        this.selectMain(),
      );
  }

  get rejected() {
    return this.trial.state.status === "rejected";
  }

  liftRejection() {
    if (!this.rejected) toast("This trial is not rejected.");
    else if (this.commit("lift rejection", { status: "accepted", reason: "" }))
      toast("The rejection is lifted.");
  }

  reset() {
    const { rejected } = this;
    const automatic = { status: "unreviewed", reason: "", bursts: this.trial.automatic };
    if (this.commit("reset", automatic, () => this.selectMain()) && rejected)
      toast("The rejection is lifted, and the trial is unreviewed again.");
  }

  /** Undo or redo the last step of `from`, whose trial is already on screen. */
  travel(action, from, to) {
    const step = from.pop();
    const [expected, wanted] =
      action === "undo" ? [step.after, step.before] : [step.before, step.after];
    if (sameState(this.trial.state, expected)) {
      to.push(step);
      this.trial.state = wanted;
      this.saver.save(this.trial, action);
      if (wanted.bursts.length !== expected.bursts.length) this.selectMain();
    } else {
      toast(`This trial has changed since, so there is nothing to ${action}.`);
    }
    Object.assign(this, { nudging: false, dragged: null });
    this.onChange();
  }
}
