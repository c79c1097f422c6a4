// Traces with their marks, and the mouse on them. The trial view and the close-up are both this.

import { Surface } from "./canvas.js";
import { clamp, milliseconds } from "./dom.js";
import { around, counts, integratedProfile, outcome } from "./marks.js";

const AXIS = 24;
const RULER = 30;
const MOST_BEND = 7;
const REACH = 8;
const NARROWEST_SECONDS = 0.01;

/** Microvolts to a share of half a lane: linear near rest, and bending until `peak` fits. */
function scale(range, peak) {
  const bent = (bend) => (microvolts) => Math.asinh((bend * microvolts) / range) / bend;
  let bend = 0.01;
  while (bend < MOST_BEND && bent(bend)(peak) > 0.96) bend *= 1.1;
  return bent(bend);
}

export class Plot extends Surface {
  /** `editor` holds the trial, its bursts and the selection, and takes the mouse's edits. */
  constructor(canvas, editor, view, { closeup }) {
    super(canvas);
    Object.assign(this, { editor, view, closeup, from: 0, to: 1, magnification: 1, lanes: [] });
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("strayclick", () => this.release());
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", () => this.release());
    canvas.addEventListener("pointerleave", () => (this.pointer = null));
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("dblclick", (event) => {
      const place = this.place(event);
      if (place.hand && !place.mark) editor.add(place);
    });
    canvas.addEventListener("contextmenu", (event) => {
      event.preventDefault();
      const { mark, inside } = this.place(event);
      if (mark ?? inside) editor.remove(mark ?? inside);
    });
  }

  show(from, to) {
    const { start, stop } = this.editor.trial;
    const span = clamp(to - from, NARROWEST_SECONDS, stop - start);
    this.from = clamp(from, start, stop - span);
    this.to = this.from + span;
  }

  zoom(factor, about) {
    const ratio = Math.max(1 / factor, NARROWEST_SECONDS / (this.to - this.from));
    this.show(about - (about - this.from) * ratio, about + (this.to - about) * ratio);
    this.draw();
  }

  pan(seconds) {
    this.show(this.from + seconds, this.to + seconds);
    this.draw();
  }

  draw() {
    const { trial, bursts, mark } = this.editor;
    if (!trial) return;
    this.clear();
    const top = this.closeup ? 0 : RULER;
    const bottom = this.height - AXIS;
    const forces = this.closeup ? [] : Object.entries(trial.forces);
    const forceHeight = forces.length && (bottom - top) * 0.16;
    const hands = this.closeup
      ? [bursts[mark?.index]?.hand ?? (trial.response || trial.hands[0])]
      : trial.hands;
    const height = (bottom - top - forceHeight) / hands.length;
    this.lanes = hands.map((hand, i) => ({ hand, top: top + i * height, height }));
    this.axis(top, bottom);
    if (trial.next_stimulus != null) {
      const x = this.x(trial.next_stimulus);
      this.box(x, top, this.width - x, bottom - top, "muted", 0.1);
      if (!this.closeup) this.label("next trial", x + 6, top - 13, "muted");
    }
    const result = outcome(bursts, trial);
    for (const lane of this.lanes) this.within(lane, () => this.drawLane(lane, result));
    if (forces.length) this.drawForces(forces, { top: bottom - forceHeight, height: forceHeight });
    for (const time of [0, trial.rt])
      if (time != null)
        this.upright(this.x(time), top - 22, bottom - top + 22, "ink", { alpha: 0.75 });
    if (!this.closeup) this.drawRuler(result);
  }

  within({ top, height }, draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(0, top, this.width, height);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  drawLane(lane, result) {
    const { trial, bursts, mark } = this.editor;
    const { hand, top, height } = lane;
    const range =
      (this.closeup ? 18 * trial.noise[hand] : trial.range) / this.view.gain / this.magnification;
    const share = scale(range, this.closeup ? 0 : trial.peak);
    const y = (microvolts) => top + height / 2 - clamp(share(microvolts), -1.5, 1.5) * (height / 2);
    const own = bursts
      .map((burst, index) => ({ burst, index }))
      .filter(({ burst }) => burst.hand === hand);
    const colourOf = (burst) =>
      burst === result.burst ? "main" : counts(burst, trial.rt) ? "extra" : "muted";

    for (const level of this.levels(lane, y)) {
      for (const side of [level, -level]) this.box(0, Math.round(y(side)), this.width, 1, "grid");
      this.label(`−${level} µV`, 14, y(-level), "muted", { backing: "card" });
    }
    if (!this.closeup) this.box(0, top, this.width, 1, "line");
    for (const { burst } of own) {
      const x = this.x(burst.onset);
      this.box(x, top, this.x(burst.offset ?? burst.onset) - x, height, colourOf(burst), 0.1);
    }
    for (const { hand: other, onset } of trial.automatic) {
      const kept = own.some(({ burst }) => burst.onset === onset);
      if (other !== hand || kept) continue;
      this.upright(this.x(onset), top, height, "muted", { dashed: true });
      const side = this.editor.time > onset ? -1 : 1;
      this.label("auto", this.x(onset) + 8 * side, top + height - 12, "muted", {
        align: side > 0 ? "left" : "right",
        backing: "card",
      });
    }
    this.curve(trial.signals[hand], trial.start, y, "trace", this.closeup ? 1.3 : 1);
    if (this.view.threshold) {
      this.curve(trial.envelopes[hand], trial.start, y, "aid", 1.8);
      this.curve(trial.thresholds[hand], trial.start, y, "aid", 1.2, [6, 4]);
      if (!this.closeup)
        this.label("— envelope   - - threshold", this.width - 12, top + 17, "aid", {
          align: "right",
          backing: "card",
        });
    }
    if (this.view.profile && bursts[mark?.index]?.hand === hand) this.drawProfile(lane);
    if (!this.closeup) {
      const text = hand === trial.response ? `${hand} · responded` : hand;
      this.label(text, 14, top + 17, hand === trial.response ? "ink" : "muted", {
        bold: true,
        backing: "card",
      });
    }
    for (const { burst, index } of own) {
      for (const edge of ["offset", "onset"]) {
        if (burst[edge] == null) continue;
        const chosen = mark?.index === index && mark.edge === edge;
        const [x, colour] = [this.x(burst[edge]), colourOf(burst)];
        this.upright(x, top, height, colour, {
          width: chosen ? 2 : 1,
          alpha: chosen || edge === "onset" ? 1 : 0.35,
        });
        if (chosen)
          this.label(milliseconds(burst[edge]), x, top + 15, "on-accent", {
            align: "center",
            bold: true,
            backing: colour,
          });
        else if (edge === "onset") this.box(Math.round(x - 0.5) - 3, top + 8, 7, 13, colour);
      }
    }
  }

  /** Samples that share a pixel are drawn by their extremes; close up, each gets a dot. */
  curve(values, start, y, colour, width, dash = []) {
    const { pen } = this;
    const { rate } = this.editor.trial;
    const first = Math.max(Math.floor((this.from - start) * rate), 0);
    const last = Math.min(Math.ceil((this.to - start) * rate), values.length - 1);
    const x = (i) => this.x(start + i / rate);
    Object.assign(pen, { strokeStyle: this.colours[colour], lineWidth: width, lineJoin: "bevel" });
    pen.setLineDash(dash);
    pen.beginPath();
    const perPixel = Math.floor(1 / (x(1) - x(0)) / devicePixelRatio);
    if (perPixel < 3) {
      for (let i = first; i <= last; i++) pen.lineTo(x(i), y(values[i]));
    } else {
      for (let i = first; i <= last; i += perPixel) {
        const pixel = values.subarray(i, i + perPixel);
        for (const extreme of [Math.min, Math.max]) pen.lineTo(x(i), y(extreme(...pixel)));
      }
    }
    pen.stroke();
    if (colour === "trace" && x(1) - x(0) > 5) {
      for (let i = first; i <= last; i++) this.box(x(i) - 1.5, y(values[i]) - 1.5, 3, 3, colour);
    }
  }

  drawProfile({ top, height }) {
    const { trial, bursts, mark } = this.editor;
    const { values, start, lowest, depth } = integratedProfile(
      trial,
      ...around(bursts, bursts[mark.index]),
    );
    const y = (value) => top + height * (0.12 - (0.76 * value) / (depth || 1));
    this.curve(values, start, y, "good", 1.8);
    if (!this.closeup)
      this.label("integrated profile", this.width - 12, top + 37, "good", {
        align: "right",
        backing: "card",
      });
    this.upright(this.x(lowest), y(-depth) - 7, 14, "good", { width: 3 });
  }

  /** Rounder values come first, and keep their place where labels would crowd. */
  levels({ top }, y) {
    const levels = [0];
    for (const level of [1, 3].flatMap((step) =>
      [1, 10, 100, 1e3, 1e4].map((power) => step * power),
    )) {
      if (y(level) > top + 9 && levels.every((other) => Math.abs(y(other) - y(level)) > 36))
        levels.push(level);
    }
    return levels.slice(1);
  }

  drawForces(forces, lane) {
    const { trial } = this.editor;
    this.box(0, lane.top, this.width, 1, "line");
    for (const [hand, values] of forces) {
      const y = (share) => lane.top + 6 + (1 - share) * (lane.height - 12);
      this.curve(values, trial.start, y, hand === trial.response ? "main" : "muted", 1.4);
    }
    this.label("force", 14, lane.top + 17, "muted", { bold: true, backing: "card" });
  }

  drawRuler({ pmt }) {
    const { rt } = this.editor.trial;
    const y = RULER / 2 + 2;
    this.label("stimulus", this.x(0) - 7, y, "ink", { align: "right" });
    if (rt != null) this.label("response", this.x(rt) + 7, y, "ink");
    if (pmt == null) return;
    for (const [name, from, to, colour] of [
      ["PMT", 0, pmt, "muted"],
      ["MT", pmt, rt, "main"],
    ]) {
      const [left, right] = [this.x(from), this.x(to)];
      this.box(left + 2, y - 1, right - left - 4, 2, colour);
      if (right - left > 44)
        this.label(name, (left + right) / 2, y, colour, {
          align: "center",
          bold: true,
          backing: "card",
        });
    }
  }

  /** What lies under the pointer. Onsets win over offsets, which often touch them. */
  place({ offsetX: x, offsetY: y }) {
    const hand = this.lanes.find(({ top, height }) => y >= top && y < top + height)?.hand;
    const place = { hand, time: this.time(x) };
    let nearest = REACH;
    this.editor.bursts.forEach((burst, index) => {
      if (burst.hand !== hand) return;
      if (burst.onset < place.time && place.time < burst.offset)
        place.inside = { index, edge: "onset" };
      for (const [edge, handicap] of [
        ["onset", 0],
        ["offset", 2],
      ]) {
        const distance = Math.abs(this.x(burst[edge] ?? Infinity) - x) + handicap;
        if (distance < nearest) [nearest, place.mark] = [distance, { index, edge }];
      }
    });
    return place;
  }

  press(event) {
    if (event.button !== 0 || !this.editor.trial) return;
    this.canvas.setPointerCapture(event.pointerId);
    const { mark, time } = this.place(event);
    const grip = mark && this.editor.bursts[mark.index][mark.edge] - time;
    this.drag = { trial: this.editor.trial, mark, grip, time, x: event.offsetX, begun: false };
    if (mark) this.editor.select(mark);
  }

  move(event) {
    const { drag, editor } = this;
    if (!editor.trial) return;
    if (!drag) {
      this.pointer = { offsetX: event.offsetX };
      this.canvas.style.cursor = this.place(event).mark ? "ew-resize" : "crosshair";
    } else if (
      drag.trial === editor.trial &&
      (drag.begun ||= Math.abs(event.offsetX - drag.x) > 2)
    ) {
      if (drag.mark) editor.preview(this.time(event.offsetX) + drag.grip);
      else this.pan(drag.time - this.time(event.offsetX));
    }
  }

  release(event) {
    const { drag, editor } = this;
    if (drag && drag.trial === editor.trial) {
      if (drag.mark) editor.drop(Boolean(event));
      else if (event && !drag.begun) this.click(this.place(event));
    }
    this.drag = null;
  }

  click({ inside }) {
    if (inside && !this.closeup) this.editor.select(inside);
  }

  wheel(event) {
    event.preventDefault();
    if (!this.editor.trial) return;
    const turn = clamp(event.deltaY || event.deltaX, -120, 120);
    if (event.shiftKey) {
      this.magnification = clamp(this.magnification * 2 ** (-turn / 300), 1 / 64, 64);
      this.draw();
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.pan(this.time(event.deltaX) - this.from);
    } else {
      this.zoom(2 ** (-turn / 300), this.time(event.offsetX));
    }
  }
}
