// Measures over time, as series.c writes them. A value holds until the next point; null is unknown.
import { el } from "./dom.js";
import { showBandwidth, showCount, showFlopRate, showShare, showSize } from "./format.js";
import { themed } from "./theme.js";

const UNIT_FORMATS = {
  bytes: showSize,
  fraction: showShare,
  count: showCount,
  "bytes/s": showBandwidth,
  "FLOP/s": showFlopRate,
};
const SERIES_COLOURS = ["kind-2", "kind-0", "kind-7", "kind-1", "kind-5", "kind-3"];
const seriesNumbers = new Map(); // a name has one colour in every run and process

class Series {
  constructor({ name, unit, thinned, end_ns, times, values }) {
    Object.assign(this, { name, unit, thinned, values, endNs: end_ns, show: UNIT_FORMATS[unit] });
    if (!seriesNumbers.has(name)) seriesNumbers.set(name, seriesNumbers.size);
    this.colour = SERIES_COLOURS[seriesNumbers.get(name) % SERIES_COLOURS.length];
    this.times = Float64Array.from(times);
    for (let i = 1; i < times.length; i++) this.times[i] += this.times[i - 1];
  }

  /** The point that holds at a time, or -1. */
  indexAt(timeNs) {
    let low = 0;
    for (let high = this.times.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.times[middle] <= timeNs) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  /** The least and the most over a time, or null where it has no value then. */
  rangeIn(startNs, endNs) {
    const last = this.indexAt(endNs);
    if (last < 0 || startNs > this.endNs) return null;
    let [low, high] = [Infinity, -Infinity];
    for (let i = Math.max(this.indexAt(startNs), 0); i <= last; i++) {
      if (this.values[i] === null) continue;
      low = Math.min(low, this.values[i]);
      high = Math.max(high, this.values[i]);
    }
    return low <= high ? { low, high } : null;
  }

  /** A tooltip's line for the pixel at a time, or null. */
  describe(timeNs, pixelNs) {
    const range = this.rangeIn(timeNs - pixelNs / 2, timeNs + pixelNs / 2);
    if (!range) return null;
    const [low, high] = [this.show(range.low), this.show(range.high)];
    const reading = `${this.thinned ? "~" : ""}${low === high ? low : `${low} to ${high}`}`;
    return el("div", null, el("b", null, this.name), ` ${reading}`);
  }

  /** Fills from `bottom` up to `yOf` the highest value in each pixel. */
  paint({ context, left, width, startNs, pixelNs }, bottom, yOf) {
    const from = Math.max(Math.floor((this.times[0] - startNs) / pixelNs), 0);
    const to = Math.min(Math.ceil((this.endNs - startNs) / pixelNs), width);
    if (from >= to) return;
    const [line, area] = [new Path2D(), new Path2D()];
    for (let x = from, before = null; x < to; x++) {
      const range = this.rangeIn(startNs + x * pixelNs, startNs + (x + 1) * pixelNs);
      if (range) {
        const y = yOf(range.high);
        line[before ? "lineTo" : "moveTo"](left + x, y);
        line.lineTo(left + x + 1, y);
        area.rect(left + x, y, 1, bottom - y);
      }
      before = range;
    }
    const colour = themed(this.colour);
    Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: 1.5 });
    Object.assign(context, { lineJoin: "round", globalAlpha: 0.2 });
    context.fill(area);
    context.globalAlpha = 1;
    context.stroke(line);
  }
}

/** Gives each of a run's drawings its series. */
export function attachSeries(run) {
  run.drawings.forEach((index, i) => {
    index.series = run.series[i].map((fields) => new Series(fields));
  });
}
