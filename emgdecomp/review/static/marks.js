// What a trial's bursts amount to, and edits of them. Times are seconds from the stimulus.

import { clamp } from "./dom.js";

const DIP_SECONDS = 0.01;

// Named from the responding hand, not the correct one: "partial error" would unblind.
export const CLASSES = {
  single: "Single burst",
  repeated: "Extra burst, same hand",
  crossed: "Extra burst, other hand",
  missing: "No onset",
  unanswered: "No response",
  faulty: "Faulty recording",
};

export const counts = (burst, rt) => burst.onset > 0 && (rt == null || burst.onset < rt);

/** `burst` is the one that PMT runs to: the responding hand's last before the response. */
export function outcome(bursts, { rt, response, problem }) {
  if (problem && rt != null) return { kind: "faulty" };
  if (rt == null) return { kind: "unanswered" };
  const counted = bursts.filter((burst) => counts(burst, rt));
  const own = counted.filter((burst) => burst.hand === response);
  if (!own.length) return { kind: "missing" };
  const burst = own.reduce((last, next) => (next.onset > last.onset ? next : last));
  const kind =
    counted.length === 1 ? "single" : own.length === counted.length ? "repeated" : "crossed";
  return { kind, burst, pmt: burst.onset, mt: rt - burst.onset };
}

const signature = ({ status, reason, bursts }) =>
  JSON.stringify([status, reason, bursts.map((b) => `${b.hand} ${b.onset} ${b.offset}`).sort()]);
export const sameState = (one, other) => signature(one) === signature(other);

const snap = (trial, time) => Math.round(time * trial.rate) / trial.rate;

/** The bursts with one edge moved to the nearest sample, short of the hand's other bursts. */
export function moved(trial, bursts, { index, edge }, time) {
  const burst = bursts[index];
  const sample = 1 / trial.rate;
  const siblings = bursts.filter((other) => other !== burst && other.hand === burst.hand);
  const earlier = siblings.filter((other) => other.onset < burst.onset);
  const floor = Math.max(trial.start, ...earlier.map((other) => other.onset + 2 * sample));
  const ceiling = Math.min(
    trial.stop,
    ...siblings.filter((other) => other.onset > burst.onset).map((other) => other.onset),
  );
  const offset = burst.offset ?? ceiling;
  const to = snap(
    trial,
    edge === "onset"
      ? clamp(time, floor, ceiling - sample)
      : clamp(time, burst.onset + sample, ceiling),
  );
  const changed = { ...burst, [edge]: to };
  // An onset matters more than an offset, so it pushes offsets out of its way.
  if (edge === "onset" && offset <= to) changed.offset = snap(trial, Math.min(to + 0.01, ceiling));
  return bursts.map((other) => {
    if (other === burst) return changed;
    return earlier.includes(other) && other.offset > changed.onset
      ? { ...other, offset: changed.onset }
      : other;
  });
}

/** The bursts with a new one last. Inside a burst, the new onset splits it. */
export function added(trial, bursts, hand, time) {
  const onset = snap(trial, clamp(time, trial.start, trial.stop - 0.01));
  const own = bursts.filter((burst) => burst.hand === hand);
  if (own.some((burst) => Math.abs(burst.onset - onset) < 2 / trial.rate)) return null;
  const split = own.find((burst) => burst.onset < onset && onset < burst.offset);
  const ceiling = Math.min(
    trial.stop,
    ...own.map((burst) => burst.onset).filter((next) => next > onset),
  );
  const offset = split?.offset ?? snap(trial, Math.min(quietAgain(trial, hand, onset), ceiling));
  return [
    ...bursts.map((burst) => (burst === split ? { ...burst, offset: onset } : burst)),
    { hand, onset, offset },
  ];
}

const sampleAt = (trial, time) =>
  clamp(Math.round((time - trial.start) * trial.rate), 0, trial.length - 1);
const timeAt = (trial, sample) => trial.start + sample / trial.rate;

/** Where a hand has next been at rest for 15 ms. */
function quietAgain(trial, hand, onset) {
  const signal = trial.signals[hand];
  let loud = sampleAt(trial, onset + 0.015);
  for (let i = loud; i < signal.length && i - loud < 0.015 * trial.rate; i++) {
    if (Math.abs(signal[i]) > 3.5 * trial.noise[hand]) loud = i;
  }
  return timeAt(trial, loud);
}

/** Running sum of the rectified signal less its straight line: lowest where activity begins. */
export function integratedProfile(trial, hand, from, to, ceiling = Infinity) {
  const first = sampleAt(trial, from);
  const rectified = trial.signals[hand]
    .slice(first, sampleAt(trial, to) + 1)
    .map((value) => Math.min(Math.abs(value), ceiling));
  const mean = rectified.reduce((sum, value) => sum + value, 0) / rectified.length;
  let sum = 0;
  const values = rectified.map((value) => (sum += value - mean));
  const lowest = values.reduce((best, value, i) => (value < values[best] ? i : best), 0);
  return {
    values,
    start: timeAt(trial, first),
    lowest: timeAt(trial, first + lowest),
    depth: -values[lowest],
  };
}

/** Capped, since a burst's large late potentials would draw the profile's lowest point to them. */
export const rise = (trial, hand, from, to) =>
  integratedProfile(trial, hand, from, to, 4 * trial.noise[hand]).lowest;

/** The hand, and the span from the rest before a burst to its end. */
export function around(bursts, { hand, onset, offset }) {
  const before = bursts.filter((other) => other.hand === hand && other.onset < onset);
  const from = Math.max(onset - 0.2, ...before.map((other) => other.offset ?? other.onset));
  return [hand, from, offset ?? onset + 0.1];
}

/** Where activity begins again after a burst's deepest dip; null if it is too short for one. */
export function afterDip(trial, burst) {
  const { hand, onset, offset } = burst;
  const end = Math.min(offset ?? onset + 0.1, (counts(burst, trial.rt) && trial.rt) || Infinity);
  const signal = trial.signals[hand].subarray(sampleAt(trial, onset), sampleAt(trial, end));
  const width = Math.round(DIP_SECONDS * trial.rate);
  const levels = Array.from({ length: signal.length - width }, (_, i) =>
    Math.hypot(...signal.subarray(i, i + width)),
  );
  const peaks = (values, peak = 0) => values.map((value) => (peak = Math.max(peak, value)));
  const [before, after] = [peaks(levels), peaks(levels.toReversed()).reverse()];
  const depth = (i) => Math.min(before[i], after[i]) / (levels[i] || 1e-9);
  let dip = null;
  for (let i = width; i < levels.length - width; i++)
    if (dip == null || depth(i) > depth(dip)) dip = i;
  if (dip == null) return null;
  const peak = levels.indexOf(after[dip], dip) + width;
  return rise(trial, hand, onset + dip / trial.rate, onset + peak / trial.rate);
}

/** The start of the strongest unmarked activity before the response, for adding by keyboard. */
export function strongestUnmarked(trial, bursts) {
  let best = { hand: trial.hands[0], time: 0.2, level: -1 };
  for (const hand of trial.hands) {
    const own = bursts.filter((burst) => burst.hand === hand);
    const envelope = trial.envelopes[hand];
    for (let i = sampleAt(trial, 0); i < sampleAt(trial, trial.rt ?? trial.stop); i++) {
      const [time, level] = [timeAt(trial, i), envelope[i] / trial.noise[hand]];
      const marked = ({ onset, offset }) =>
        time > onset - 0.02 && time < (offset ?? onset + 0.15) + 0.02;
      if (level > best.level && !own.some(marked)) best = { hand, time, level };
    }
  }
  const ends = bursts
    .filter((b) => b.hand === best.hand && b.onset < best.time)
    .map((b) => b.offset ?? b.onset);
  const from = Math.max(best.time - 0.25, 0, ...ends);
  return {
    hand: best.hand,
    time: rise(trial, best.hand, from, best.time + 0.01),
  };
}
