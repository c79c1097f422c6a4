// Trials with their signals, fetched ahead so that the next one is there when the key goes down.

import { PATIENCE_MS, bytes, get } from "./api.js";
import { clamp } from "./dom.js";

const KEPT = 40;

const decode = (encoded) =>
  Object.fromEntries(
    Object.entries(encoded).map(([hand, text]) => [hand, new Float32Array(bytes(text).buffer)]),
  );

function prepare(trial) {
  for (const kind of ["signals", "envelopes", "thresholds", "forces"])
    trial[kind] = decode(trial[kind]);
  trial.length = trial.signals[trial.hands[0]].length;
  trial.stop = trial.start + (trial.length - 1) / trial.rate;
  trial.saved = trial.state;
  // Both hands share a scale. It follows the baseline, against which an onset is judged.
  const noise = Math.max(...Object.values(trial.noise));
  trial.range = clamp(1.05 * trial.peak, 12 * noise, 45 * noise);
  return trial;
}

export class Trials {
  constructor(saver) {
    Object.assign(this, { saver, held: new Map() });
  }

  fetch(row) {
    const unsaved = this.saver.jobs.find(
      ({ trial }) => trial.participant === row.participant && trial.trial === row.trial,
    );
    if (unsaved) return Promise.resolve(unsaved.trial);
    const promise =
      this.held.get(row) ??
      get("trial", { participant: row.participant, trial: row.trial }, PATIENCE_MS).then(prepare);
    promise.catch(() => this.held.delete(row));
    return this.keep(row, promise);
  }

  keep(row, promise) {
    this.held.delete(row);
    this.held.set(row, promise);
    if (this.held.size > KEPT) this.held.delete(this.held.keys().next().value);
    return promise;
  }

  forget() {
    this.held.clear();
  }
}
