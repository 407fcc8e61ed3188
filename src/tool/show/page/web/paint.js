// Paints one frame of a pane: the ruler, the names of the tracks, their slices and the selection.
import { clamp, cleanContext } from "./dom.js";
import { roundInterval, showDuration, showInstant } from "./format.js";
import { SlicePainter } from "./slices.js";
import { canFold, isThin } from "./stack.js";
import { themed } from "./theme.js";

export const RULER_HEIGHT = 24;
const LEAST_TICK_GAP = 120;
const LEAST_STEP_WIDTH = 14;
const ARROW_LIMIT = 24;
const OUTLINE_LIMIT = 1000;
const TRACK_WORDS = { calls: "launches and waits", batches: "batches", work: "kernels and copies" };

function write(context, text, x, y, { colour = "muted", align = "left", weight = 400 } = {}) {
  context.font = `${weight} 11.5px ${themed("sans")}`;
  context.fillStyle = themed(colour);
  context.textAlign = align;
  context.fillText(text, x, y);
  context.textAlign = "left";
}

function rule(context, colour, x, y, width, height) {
  context.fillStyle = themed(colour);
  context.fillRect(Math.round(x), y, width, height);
}

function xOf(frame, timeNs) {
  return frame.left + (timeNs - frame.startNs) / frame.pixelNs;
}

function paintRuler(frame) {
  const { context, left, width, startNs, pixelNs } = frame;
  rule(context, "surface", 0, 0, left + width, RULER_HEIGHT);
  rule(context, "border", 0, RULER_HEIGHT - 1, left + width, 1);
  write(context, `${showDuration(width * pixelNs)} in view`, 10, RULER_HEIGHT / 2);
  const interval = roundInterval(LEAST_TICK_GAP * pixelNs);
  const first = Math.max(Math.ceil(startNs / interval), 0);
  for (let tick = first; tick <= first + width / LEAST_TICK_GAP; tick++) {
    const x = xOf(frame, tick * interval);
    rule(context, "border-strong", x, 6, 1, RULER_HEIGHT - 7);
    const label = showInstant(tick * interval, interval);
    const fits = x + 5 + context.measureText(label).width < left + width;
    if (fits) write(context, label, x + 5, RULER_HEIGHT / 2);
  }
}

function cutToWidth(context, text, width) {
  let length = Math.min(text.length, 60);
  const cut = () => (length < text.length ? `${text.slice(0, length)}…` : text);
  while (length > 1 && context.measureText(cut()).width > width) length--;
  return cut();
}

// A thread or queue with several tracks is named once, and each track says what it holds.
function paintTrackName(frame, band) {
  const { context, left } = frame;
  const { track } = band;
  const y = band.y + track.rows[0].height / 2;
  context.font = `400 11.5px ${themed("sans")}`;
  if (band.fittedFor !== left) {
    const owner = track.kind === "steps" ? "Steps" : track.title;
    const name = band.isOwnersFirst ? owner : TRACK_WORDS[track.kind];
    Object.assign(band, { fittedFor: left, name: cutToWidth(context, name, left - 24) });
  }
  if (canFold(track)) write(context, isThin(track) ? "▸" : "▾", 6, y);
  write(context, band.name, 18, y, { colour: band.isOwnersFirst ? "text" : "muted" });
}

// It is scaled to what is in view, since a step's changes are small beside a model's weights.
function paintSeries(frame, { series, y, height }) {
  const { context, left, width, startNs, pixelNs } = frame;
  rule(context, "lane", left, y - 1, width, height + 1);
  context.font = `400 11.5px ${themed("sans")}`;
  write(context, cutToWidth(context, series.name, left - 24), 18, y + 11, { colour: "text" });
  const range = series.rangeIn(startNs, startNs + width * pixelNs);
  if (!range && series.values.includes(null)) write(context, "not sampled here", 18, y + 27);
  if (!range) return;
  const { low, high } = range;
  const [least, most] = [series.show(low), series.show(high)];
  const span = least === most ? `${most} ± ${series.show((high - low) / 2)}` : `${least} – ${most}`;
  const reading = (series.thinned ? "~" : "") + (low === high ? most : span);
  write(context, cutToWidth(context, reading, left - 24), 18, y + 27);
  const floor = low === 0 ? 0.02 : low === high ? 0.6 : 0.25;
  const shareOf = (value) => floor + ((value - low) / (high - low || 1)) * (0.92 - floor);
  series.paint(frame, y + height, (value) => y + height * (1 - shareOf(value)));
}

function paintBand(frame, band) {
  const { context, left, width } = frame;
  if (band.series) {
    paintSeries(frame, band);
  } else if (band.track) {
    rule(context, "lane", left, band.y - 1, width, band.height + 1);
    paintTrackName(frame, band);
  } else if (band.isProcess) {
    rule(context, "raised", 0, band.y, left + width, band.height);
    write(context, band.text, 10, band.y + band.height / 2, { colour: "text", weight: 600 });
  } else {
    write(context, band.text, 10, band.y + band.height / 2 + 1, { weight: 600 });
  }
}

function paintStepBounds(frame, drawing) {
  const { context, startNs, pixelNs, width } = frame;
  for (const row of drawing.rowsOf("steps")) {
    row.visit(startNs, startNs + width * pixelNs, pixelNs, (columns, first, end) => {
      for (let i = first; i < end; i++) {
        if (columns.count[i] > 1 || columns.duration[i] < LEAST_STEP_WIDTH * pixelNs) continue;
        const x = Math.max(xOf(frame, columns.start[i]), -1);
        rule(context, "step-line", x, row.y, 1, drawing.y + drawing.height - row.y);
      }
    });
  }
}

function boxOf(frame, slice) {
  const limit = frame.left + frame.width + 10;
  const from = Math.min(Math.max(xOf(frame, slice.start), -10), limit);
  const to = Math.min(Math.max(xOf(frame, slice.end), -10), limit);
  return [from, slice.row.y, Math.max(to - from - 0.75, 1), slice.row.height - 1];
}

function outline(frame, slice, colour, lineWidth) {
  Object.assign(frame.context, { strokeStyle: themed(colour), lineWidth });
  frame.context.strokeRect(...boxOf(frame, slice));
}

function paintArrow(frame, launch, work) {
  const { context } = frame;
  const within = (x) => Math.max(-1e4, Math.min(x, 1e4));
  const fromX = within(xOf(frame, launch.start + launch.duration / 2));
  const toX = within(xOf(frame, work.start) + Math.min(work.duration / frame.pixelNs / 2, 5));
  const [fromY, toY] = [launch.row.y + launch.row.height - 1, work.row.y];
  const middle = (fromY + toY) / 2;
  Object.assign(context, {
    strokeStyle: themed("flow"),
    fillStyle: themed("flow"),
    lineWidth: 1.25,
  });
  context.beginPath();
  context.moveTo(fromX, fromY);
  context.bezierCurveTo(fromX, middle, toX, middle - 6, toX, toY - 4);
  context.stroke();
  context.beginPath();
  context.moveTo(toX, toY);
  context.lineTo(toX - 3.5, toY - 6);
  context.lineTo(toX + 3.5, toY - 6);
  context.fill();
}

function evenly(items, limit) {
  if (items.length <= limit) return items;
  const at = (i) => items[Math.round((i * (items.length - 1)) / (limit - 1))];
  return Array.from({ length: limit }, (_, i) => at(i));
}

function paintSelection(frame, { slice, launch, works }) {
  const shown = slice.row.track.kind === "calls" ? works : works.length ? [slice] : [];
  const isWide = (work) => work.duration > 4 * frame.pixelNs;
  if (launch) outline(frame, launch, "flow", 1.25);
  for (const work of shown.filter(isWide).slice(0, OUTLINE_LIMIT))
    outline(frame, work, "flow", 1.25);
  for (const work of launch ? evenly(shown, ARROW_LIMIT) : []) paintArrow(frame, launch, work);
  outline(frame, slice, "text", 2);
}

function paintSpan(frame, { start, end }, height) {
  const { context, left, width } = frame;
  const [from, to] = [start, end].map((ns) => clamp(xOf(frame, ns), left, left + width));
  if (from === to) return;
  context.globalAlpha = 0.15;
  rule(context, "accent", from, 0, to - from, height);
  context.globalAlpha = 1;
  rule(context, "accent", (from + to) / 2 - 36, 2, 72, RULER_HEIGHT - 5);
  const style = { colour: "surface", align: "center", weight: 600 };
  write(context, showDuration(end - start), (from + to) / 2, RULER_HEIGHT / 2, style);
}

/** Returns whether everything in view was decoded. */
export function paintPane(pane, { selection, span, isHighlighted }) {
  const { height, scrollTop } = pane;
  const context = cleanContext(pane.canvas, pane.left + pane.width, height);
  const frame = { context, ...pane.plot() };
  const isInView = (item) => item.y + item.height > scrollTop && item.y < scrollTop + height;
  const bands = pane.bands.filter(isInView);
  context.save();
  context.translate(0, -scrollTop);
  for (const band of bands) paintBand(frame, band);
  context.beginPath();
  context.rect(frame.left, scrollTop, frame.width, height);
  context.clip();
  for (const drawing of pane.drawings.filter(isInView)) paintStepBounds(frame, drawing);
  const painter = new SlicePainter(frame, isHighlighted);
  const rows = bands.flatMap((band) => band.track?.rows ?? []).filter(isInView);
  const isWhole = rows.map((row) => painter.paint(row)).every(Boolean);
  if (pane.hovered) outline(frame, pane.hovered, "muted", 1);
  if (selection?.pane === pane) paintSelection(frame, selection);
  context.restore();
  paintRuler(frame);
  if (span?.pane === pane) paintSpan(frame, span, height);
  return isWhole;
}
