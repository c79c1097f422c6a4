// One participant's trials as rows of an image, aligned on the onset.

import { bytes, get } from "./api.js";
import { Surface } from "./canvas.js";
import { $, clamp, fillSelect, labels, milliseconds } from "./dom.js";
import { onChoice } from "./intent.js";
import { CLASSES } from "./marks.js";

const AXIS = 24;
const FEWEST_ROWS = 16;
const VERDICT_COLOURS = { accepted: "good", corrected: "main", rejected: "bad" };

const SORTS = {
  mt: { label: "Sorted by MT", rank: (row) => row.mt ?? 1e9 },
  pmt: { label: "Sorted by PMT", rank: (row) => row.pmt ?? 1e9 },
  doubt: { label: "Most doubtful first", rank: (row) => -row.doubt },
  recorded: { label: "In order", rank: (row) => row.trial },
};

export class Overview extends Surface {
  constructor(queue, onOpen) {
    super($("stack"));
    Object.assign(this, {
      queue,
      onOpen,
      from: -0.4,
      to: 0.35,
      rows: [],
      image: document.createElement("canvas"),
    });
    fillSelect($("overview-sort"), labels(SORTS), "mt");
    for (const select of [$("overview-sort"), $("overview-participant")]) {
      onChoice(
        select,
        () => this.reload(),
        () => this.canvas.focus(),
      );
    }
    this.canvas.addEventListener("pointermove", (event) => this.point(this.rowAt(event)));
    this.canvas.addEventListener("click", (event) => this.choose(this.rowAt(event)));
    this.canvas.addEventListener("keydown", (event) => this.key(event));
    this.canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        this.zoom(2 ** (-clamp(event.deltaY, -120, 120) / 200));
      },
      { passive: false },
    );
  }

  open(row) {
    fillSelect(
      $("overview-participant"),
      [...this.queue.tables.keys()].map((name) => [name, name]),
      row.participant,
    );
    $("overview").showModal();
    this.load(row.participant, row);
  }

  reload() {
    if ($("overview").open) this.load($("overview-participant").value);
  }

  async load(participant, cursor = this.rows[this.cursor]) {
    this.rows = [];
    this.draw();
    $("overview-row").textContent = "Reading the recording…";
    try {
      if (this.activity?.participant !== participant)
        this.activity = await get("overview", { participant });
    } catch ({ message }) {
      $("overview-row").textContent = message;
      return;
    }
    if (participant !== $("overview-participant").value) return;
    const { rank } = SORTS[$("overview-sort").value];
    this.rows = this.queue.scope({ participant }).sort((a, b) => rank(a) - rank(b));
    Object.assign(this, { first: 0, shown: Math.max(this.rows.length, FEWEST_ROWS) });
    this.paint();
    this.point(Math.max(this.rows.indexOf(cursor), 0));
  }

  /** A trial without an onset is aligned on its response, so that its burst is still in view. */
  origin(row) {
    return row.pmt ?? row.rt ?? 0.4;
  }

  paint() {
    const { start, step, levels } = this.activity;
    const [width, height] = [Math.round((this.to - this.from) / step), this.rows.length];
    const pen = Object.assign(this.image, { width, height }).getContext("2d");
    const pixels = pen.createImageData(width, height);
    this.rows.forEach((row, y) => {
      const level = bytes(levels[row.trial] ?? "");
      const skip = Math.round((this.origin(row) + this.from - start) / step);
      for (let x = 0; x < width; x++) pixels.data[4 * (y * width + x) + 3] = level[skip + x] ?? 0;
    });
    pen.putImageData(pixels, 0, 0);
    Object.assign(pen, { globalCompositeOperation: "source-in", fillStyle: this.colours.trace });
    pen.fillRect(0, 0, width, height);
  }

  draw() {
    if (!$("overview").open) return;
    this.clear();
    if (!this.rows.length) return;
    const bottom = this.height - AXIS;
    const pitch = bottom / this.shown;
    this.axis(0, bottom);
    Object.assign(this.pen, { imageSmoothingEnabled: pitch < 1, imageSmoothingQuality: "high" });
    this.pen.drawImage(
      this.image,
      0,
      this.first,
      this.image.width,
      this.shown,
      0,
      0,
      this.width,
      bottom,
    );
    this.upright(this.x(0), 0, bottom, "main");
    this.rows.slice(this.first, this.first + this.shown).forEach((row, i) => {
      const [y, height] = [i * pitch, Math.max(pitch, 1.5)];
      this.upright(this.x(-this.origin(row)), y, height, "aid", { width: 3 });
      if (row.rt != null)
        this.upright(this.x(row.rt - this.origin(row)), y, height, "extra", { width: 3 });
      if (VERDICT_COLOURS[row.verdict]) this.box(0, y, 8, height, VERDICT_COLOURS[row.verdict]);
      if (pitch > 14) this.label(`${row.trial}`, 16, y + pitch / 2, "muted");
    });
    this.box(
      0,
      (this.cursor - this.first) * pitch,
      this.width,
      Math.max(pitch, 2),
      "main",
      pitch > 6 ? 0.18 : 0.6,
    );
  }

  rowAt({ offsetY }) {
    return (
      this.first +
      clamp(Math.floor((offsetY / (this.height - AXIS)) * this.shown), 0, this.shown - 1)
    );
  }

  point(index) {
    if (!this.rows.length) return;
    this.cursor = clamp(index, 0, this.rows.length - 1);
    this.first = clamp(this.first, this.cursor - this.shown + 1, this.cursor);
    const { trial, pmt, mt, kind, verdict } = this.rows[this.cursor];
    const times = pmt == null ? [] : [`PMT ${milliseconds(pmt)} ms`, `MT ${milliseconds(mt)} ms`];
    $("overview-row").textContent = [`Trial ${trial}`, CLASSES[kind], ...times, verdict].join(
      " · ",
    );
    this.draw();
  }

  zoom(factor) {
    const all = Math.max(this.rows.length, FEWEST_ROWS);
    const shown = clamp(Math.round(this.shown / factor), FEWEST_ROWS, all);
    this.first = clamp(
      Math.round(this.cursor - ((this.cursor - this.first) * shown) / this.shown),
      0,
      all - shown,
    );
    this.shown = shown;
    this.point(this.cursor);
  }

  choose(index) {
    if (!this.rows[index]) return;
    $("overview").close();
    this.onOpen(this.rows[index]);
  }

  key(event) {
    const leap = Math.ceil(this.shown / 10);
    const steps = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -leap,
      PageDown: leap,
      Home: -Infinity,
      End: Infinity,
    };
    const zooms = { "+": 2, "=": 2, "-": 0.5 };
    if (event.key in steps) this.point(this.cursor + steps[event.key]);
    else if (event.key in zooms) this.zoom(zooms[event.key]);
    else if (event.key === "Enter") this.choose(this.cursor);
    else return;
    event.preventDefault();
  }
}
