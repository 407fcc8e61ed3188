// The memory card: its course over the run, what was alive at the peak, and what steps add.
import { card, clamp, cleanContext, colourKey, el, hideTooltip, showTooltip } from "./dom.js";
import {
  isKnown,
  roundInterval,
  shortened,
  showCount,
  showInstant,
  showSigned,
  showSize,
} from "./format.js";
import { locationOf } from "./frames.js";
import { knownColumns, numberColumn, shareColumn, Table, textColumn } from "./table.js";
import { onThemeChange, themed } from "./theme.js";

const MEMORY_MARGINS = { left: 64, right: 8, top: 34, bottom: 22 };
const MEMORY_ROWS = 6;

function memorySeriesOf({ report, drawings }) {
  const index = drawings.find(({ pid }) => pid === report.memory?.pid);
  return index?.series.filter(({ unit }) => unit === "bytes") ?? [];
}

function highestOf(allSeries) {
  return Math.max(1, ...allSeries.map((series) => series.rangeIn(0, Infinity).high));
}

class MemoryChart {
  constructor(run, highest) {
    Object.assign(this, { run, highest, all: memorySeriesOf(run) });
    this.startNs = Math.min(...this.all.map(({ times }) => times[0]));
    this.spanNs = Math.max(...this.all.map(({ endNs }) => endNs - this.startNs), 1);
    const label = `Memory over the run, with a peak of ${showSize(run.report.memory.peak_bytes)}`;
    const onpointermove = (event) => this.hover(event);
    const attributes = { role: "img", "aria-label": label, onpointermove };
    this.element = el("canvas.chart", { ...attributes, onpointerleave: hideTooltip });
    new ResizeObserver(() => this.paint()).observe(this.element);
    onThemeChange(() => this.paint());
  }

  plot() {
    const { left, right } = MEMORY_MARGINS;
    const width = Math.max(this.element.clientWidth - left - right, 1);
    // A little room before the first allocation shows its rise.
    const pixelNs = (1.01 * this.spanNs) / width;
    return { left, width, pixelNs, startNs: this.startNs - 0.01 * this.spanNs };
  }

  hover(event) {
    const { left, startNs, pixelNs } = this.plot();
    const timeNs = startNs + (event.offsetX - left) * pixelNs;
    const lines = this.all.map((series) => series.describe(timeNs, pixelNs)).filter(Boolean);
    if (lines.length) showTooltip(event, lines, el("div", null, showInstant(timeNs, pixelNs)));
    else hideTooltip();
  }

  paintAxes({ context, left, width, startNs, pixelNs }, bottom, yOf) {
    context.font = `400 11.5px ${themed("sans")}`;
    context.textAlign = "right";
    const gap = 2 ** Math.ceil(Math.log2(Math.max(this.highest / 4.5, 1)));
    for (let bytes = 0; bytes <= this.highest; bytes += gap) {
      context.fillStyle = themed(bytes ? "border" : "border-strong");
      context.fillRect(left, Math.round(yOf(bytes)), width, 1);
      context.fillStyle = themed("muted");
      context.fillText(bytes ? showSize(bytes) : "0", left - 8, yOf(bytes));
    }
    context.textAlign = "center";
    const interval = roundInterval(110 * pixelNs);
    const first = Math.max(Math.ceil(startNs / interval), 0);
    for (let tick = first; tick <= first + width / 110; tick++) {
      const x = (tick * interval - startNs) / pixelNs;
      if (x < width - 28) {
        context.fillText(showInstant(tick * interval, interval), left + x, bottom + 13);
      }
    }
  }

  paintSteps({ context, left, width, startNs, pixelNs }, bottom) {
    const [from, to] = (this.run.steady_span ?? [0, 0]).map((ns) => (ns - startNs) / pixelNs);
    const span = Math.min(to, width) - Math.max(from, 0);
    if (span <= 0) return;
    context.fillStyle = themed("raised");
    context.fillRect(left + Math.max(from, 0), 0, span, bottom);
    Object.assign(context, { fillStyle: themed("muted"), textAlign: "left" });
    context.font = `400 11.5px ${themed("sans")}`;
    if (span > 44) context.fillText("steps", left + Math.max(from, 0) + 6, 9);
  }

  paintPeak({ context, left, width, startNs, pixelNs }, yOf) {
    const bytes = this.run.report.memory.peak_bytes;
    const series = this.all.find(({ values }) => values.includes(bytes));
    if (!series) return;
    const x = (series.times[series.values.indexOf(bytes)] - startNs) / pixelNs;
    context.fillStyle = themed(series.colour);
    context.beginPath();
    context.arc(left + x, yOf(bytes), 3.5, 0, 2 * Math.PI);
    context.fill();
    context.font = `600 11.5px ${themed("sans")}`;
    Object.assign(context, { fillStyle: themed("text"), textAlign: "center" });
    context.fillText(showSize(bytes), left + clamp(x, 30, width - 30), yOf(bytes) - 12);
  }

  paint() {
    const { clientWidth, clientHeight } = this.element;
    const frame = {
      context: cleanContext(this.element, clientWidth, clientHeight),
      ...this.plot(),
    };
    const bottom = clientHeight - MEMORY_MARGINS.bottom;
    const yOf = (bytes) => bottom - (bytes / this.highest) * (bottom - MEMORY_MARGINS.top);
    this.paintSteps(frame, bottom);
    this.paintAxes(frame, bottom, yOf);
    for (const series of this.all) series.paint(frame, bottom, yOf);
    this.paintPeak(frame, yOf);
  }
}

function memoryKey(allSeries) {
  return colourKey(Object.fromEntries(allSeries.map(({ colour, name }) => [colour, name])));
}

function sourceColumn() {
  const nameOf = (row) => row.remark ?? (locationOf(row) || row.function || "no stack");
  const cell = (row) => {
    const details = locationOf(row) ? row.function : row.call;
    const name = el("span.name", { title: row.file }, shortened(nameOf(row), 120));
    return [
      el("span.titled", null, name, row.library && el("span.chip", null, row.library)),
      details && el("div.name.muted", { title: row.call }, shortened(details, 160)),
    ];
  };
  return textColumn("Line", nameOf, cell);
}

function memoryTable(title, rows, columns) {
  if (!rows.length) return null;
  const table = new Table(rows, knownColumns(rows, columns), { limit: MEMORY_ROWS });
  return el("div.titled-table", null, el("h3", null, title), table.element);
}

function peakTable(owner, space, colour) {
  const unused = { remark: "unused in pools", bytes: space.unused_bytes, count: null };
  const parts = [...space.at_peak, ...(space.unused_bytes ? [unused] : [])];
  const rows = parts.map((row) => ({ ...row, share: row.bytes / space.peak_bytes }));
  const peak = [showSize(space.peak_bytes), space.peak_moment].filter(Boolean).join(" ");
  return memoryTable(`${owner} at its peak, ${peak}`, rows, [
    sourceColumn(),
    shareColumn(() => `var(--${colour})`),
    numberColumn("Size", (row) => row.bytes, showSize),
    numberColumn(
      "Alive",
      (row) => row.count,
      (count) => (count ? showCount(count) : ""),
    ),
  ]);
}

function stepColumns() {
  const showGrowth = (bytes) => (bytes === 0 ? "0" : showSigned(bytes, showSize));
  return [
    numberColumn("Allocations", (row) => row.allocations, showCount),
    numberColumn("Allocated", (row) => row.allocated_bytes, showSize),
    numberColumn("Growth", (row) => row.growth_bytes, showGrowth),
  ];
}

function growthNote({ step }) {
  if (!step?.keeps_growing) return null;
  const isHost = !(step.growth_bytes > 0);
  const growth = showSize(isHost ? step.host_growth_bytes : step.growth_bytes);
  const manner = 2 * step.rises < step.count ? ` on average, in ${step.rises} jumps` : "";
  const text = `${isHost ? "Host memory" : "Memory"} grows by ${growth} a step${manner}.`;
  return el("p.note.warn", null, text);
}

export function memoryCard(run) {
  const { memory, source } = run.report;
  const all = memorySeriesOf(run);
  if (!isKnown(memory?.peak_bytes) || !all.length) return null;
  const ownerOf = ({ number }) => (memory.gpus.length > 1 ? `GPU ${number}` : "GPU");
  const table = (owner, space) => {
    const series = all.find(({ name }) => name.toLowerCase() === `${owner} memory`.toLowerCase());
    return series && peakTable(`${owner} memory`, space, series.colour);
  };
  const caveat =
    source === "pytorch"
      ? "The peak is the reserve of PyTorch's caching allocator, and the allocations are its tensors."
      : "A caching allocator, such as PyTorch's, shows as its reserve, under the lines that made it grow. The driver's own memory is not counted.";
  return card(
    "memory",
    "Memory",
    memoryKey(all),
    growthNote(memory),
    new MemoryChart(run, highestOf(all)).element,
    el(
      "div.table-grid",
      null,
      memory.gpus.map((gpu) => table(ownerOf(gpu), gpu)),
      memoryTable("In the mean step", memory.step?.lines ?? [], [sourceColumn(), ...stepColumns()]),
      table("Host", memory.host),
      memory.kinds.length > 1 &&
        memoryTable("By kind of step", memory.kinds, [
          textColumn("Kind", (kind) => kind.name),
          numberColumn("Peak", (kind) => kind.peak_bytes, showSize),
          ...stepColumns(),
        ]),
    ),
    el("p.muted.small", null, caveat),
  );
}

/** Both runs' memory, on one scale. */
export function memoryChangeCard(runs, { a_peak_bytes: before, b_peak_bytes: after }, headingOf) {
  const all = runs.map(memorySeriesOf);
  if (!isKnown(before) || !isKnown(after) || all.some((series) => !series.length)) return null;
  const tone = after === before ? "" : after < before ? "good" : "bad";
  const change = after === before ? "unchanged" : showSigned(after - before, showSize);
  const reading = [`Peak ${showSize(before)} → `, el(`b.${tone}`, null, showSize(after))];
  const highest = highestOf(all.flat());
  const chart = (run, i) =>
    el(
      "div.titled-table",
      null,
      headingOf(run),
      new MemoryChart(run, highest).element,
      memoryKey(all[i]),
    );
  const aside = el("p", null, reading, el("span.muted", null, ` (${change})`));
  return card("memory", "Memory", aside, el("div.table-grid", null, runs.map(chart)));
}
