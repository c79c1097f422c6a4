// A canvas that follows its box, the screen's pixel density and the page's colours.

const COLOURS = [
  "card",
  "line",
  "grid",
  "ink",
  "muted",
  "trace",
  "main",
  "extra",
  "good",
  "bad",
  "aid",
  "on-accent",
];
const TICKS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000];

export class Surface {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d", { alpha: false });
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.colours = null;
      this.draw();
    });
  }

  clear() {
    const { canvas, pen } = this;
    const style = getComputedStyle(canvas);
    this.colours ??= Object.fromEntries(
      COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]),
    );
    this.family ??= style.fontFamily;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    const [width, height] = [this.width, this.height].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.box(0, 0, this.width, this.height, "card");
  }

  x(time) {
    return ((time - this.from) / (this.to - this.from)) * this.width;
  }

  time(x) {
    return this.from + (x / this.width) * (this.to - this.from);
  }

  box(x, y, width, height, colour, alpha = 1) {
    Object.assign(this.pen, { fillStyle: this.colours[colour], globalAlpha: alpha });
    this.pen.fillRect(x, y, width, height);
    this.pen.globalAlpha = 1;
  }

  upright(x, top, height, colour, { width = 1, dashed = false, alpha = 1 } = {}) {
    const left = Math.round(x - width / 2);
    if (!dashed) return this.box(left, top, width, height, colour, alpha);
    for (let y = 0; y < height; y += 8)
      this.box(left, top + y, width, Math.min(4, height - y), colour, alpha);
  }

  /** `backing` fills a pill behind the text, so that it can be read over a trace. */
  label(text, x, y, colour, { align = "left", bold = false, backing } = {}) {
    const { pen } = this;
    Object.assign(pen, { font: `${bold ? 600 : 400} 12px ${this.family}`, textBaseline: "middle" });
    const { width } = pen.measureText(text);
    const left = x - width * { left: 0, center: 0.5, right: 1 }[align];
    if (backing) {
      pen.fillStyle = this.colours[backing];
      pen.beginPath();
      pen.roundRect(left - 5, y - 10, width + 10, 19, 5);
      pen.fill();
    }
    pen.fillStyle = this.colours[colour];
    pen.fillText(text, left, y);
  }

  axis(top, bottom) {
    const span = (this.to - this.from) * 1000;
    const step = TICKS_MS.find((ms) => (ms / span) * this.width > 56) ?? TICKS_MS.at(-1);
    for (let ms = Math.ceil((this.from * 1000) / step) * step; ms < this.to * 1000; ms += step) {
      const x = this.x(ms / 1000);
      this.upright(x, top, bottom - top, "grid");
      if (x > 16 && x < this.width - 44)
        this.label(`${ms}`.replace("-", "−"), x, bottom + 12, "muted", { align: "center" });
    }
    this.label("ms", this.width - 8, bottom + 12, "muted", { align: "right" });
    this.box(0, bottom, this.width, 1, "line");
  }
}
