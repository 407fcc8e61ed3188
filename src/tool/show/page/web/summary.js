// What heads a run: its title, its warnings, its verdict and its counters.
import { el, sentence, swatch } from "./dom.js";
import { counted, isKnown, shortened, showCount, showDuration, showShare } from "./format.js";
import { locationOf, placeBeside } from "./frames.js";
import { hasKinds, hasSteps } from "./scopes.js";

export const COUNTERS = [
  ["dispatches", "Dispatches", "Kernel executions handed to the GPU"],
  ["commits", "Commits", "Calls that hand work to the driver"],
  ["syncs", "Syncs", "Explicit drains of a stream, queue or device"],
  ["waits", "Waits", "Times that the host stalled for the GPU"],
  ["wait_points", "Wait points", "Places where the host would stall, finished or not"],
];
const IMPORTED_SOURCES = { pytorch: "PyTorch profiler trace", xctrace: "Metal System Trace" };

export function runTitle(run) {
  return shortened(run.report.command ?? run.name, 200);
}

export function runSubtitle({ letter, name, report }) {
  const devices = report.processes.flatMap((process) => process.devices);
  const { steps, exit_status: status } = report;
  const origin = steps.source === "marks" || steps.marker ? "marked" : "found by repetition";
  const total = steps.kinds.reduce((sum, kind) => sum + kind.count, 0);
  const kinds = hasKinds(report) ? ` of ${steps.kinds.length} kinds,` : "";
  const facts = [
    report.command && !letter && name,
    IMPORTED_SOURCES[report.source],
    report.processes.length > 1 && counted(report.processes.length, "process", "processes"),
    ...new Set(devices.map(({ name, api }) => [name, api].filter(Boolean).join(", "))),
    hasSteps(report) && `${counted(total, "step")}${kinds} ${origin}`,
    hasSteps(report) &&
      !hasKinds(report) &&
      steps.steady_count < steps.count &&
      `${showCount(steps.steady_count)} steady`,
    status && `exit status ${status}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

function unfinishedNotes({ unfinished }) {
  const waits = unfinished.waits.map(({ name, caller, ...place }) => {
    const where = place.line
      ? ` at ${locationOf(place)}`
      : caller
        ? ` in ${shortened(caller, 120)}`
        : "";
    return `${name ?? "A wait"}${where} never returned.`;
  });
  const names = unfinished.work.slice(0, 8).map((work) => work.short_name);
  const work = `Submitted and never seen to finish, oldest first: ${names.join(", ")}.`;
  return [...waits.slice(0, 8), ...(names.length ? [work] : [])];
}

export function warningNotes({ letter, report }) {
  const note = (tone, text) => el(`p.note.${tone}`, null, letter && `${letter}: `, sentence(text));
  return [
    !report.complete && note("bad", "This trace is incomplete, so some figures fall short."),
    unfinishedNotes(report).map((text) => note("bad", text)),
    report.warnings.map((text) => note("warn", text)),
  ];
}

export function boundWords(run, { bound }) {
  return run.bound_words[bound ?? "unknown"];
}

/** A time of `wholeNs` as a bar of its parts, on a scale of `fullNs`. */
export function partsBar(parts, wholeNs, fullNs = wholeNs) {
  const piece = ({ words, timeNs, colour }) =>
    el("span", { title: words, style: { flex: `${timeNs / wholeNs} 0 1px`, background: colour } });
  const style = { width: `${(100 * wholeNs) / fullNs}%` };
  return el("div.split", { style, "aria-hidden": "true" }, parts.map(piece));
}

export function partsKey(parts, wholeNs) {
  const reading = ({ words, timeNs, colour }) => {
    const share = el("span.muted", null, showShare(timeNs / wholeNs));
    const time = el("b", null, showDuration(timeNs));
    return el("span", null, swatch(colour), words, " ", time, " ", share);
  };
  return el("div.parts", null, parts.map(reading));
}

export function splitOfVerdict({ part_words }, verdict, fullNs = verdict.wall_ns) {
  if (!verdict.wall_ns) return null;
  const parts = Object.entries(part_words)
    .map(([name, words]) => {
      return { words, timeNs: verdict.parts[`${name}_ns`], colour: `var(--part-${name})` };
    })
    .filter(({ timeNs }) => timeNs > 0);
  return [partsBar(parts, verdict.wall_ns, fullNs), partsKey(parts, verdict.wall_ns)];
}

// A saving has no percentage, which would read as a second share of its kernel.
export function changeList({ report }, { changes }) {
  const item = ({ title, evidence, saving_ns, kernel, ...place }) => {
    const saving = el("span.chip.good", null, `saves up to ${showDuration(saving_ns)}`);
    const colour = report.kernels.find(({ short_name }) => short_name === kernel)?.colour;
    const heading = el(
      "h3",
      null,
      colour && swatch(`var(--${colour})`),
      title,
      placeBeside(place, title),
    );
    return el("li", null, saving, heading, el("p.muted", null, evidence));
  };
  return changes.length > 0 && el("ol.changes", null, changes.map(item));
}

function profilerAmount({ profiler_low_ns: lowNs, profiler_high_ns: highNs }) {
  const [low, high] = [lowNs, highNs].map(showDuration);
  if (!isKnown(highNs)) return `at least ${low}`;
  if (!lowNs) return `at most ${high}`;
  return low === high ? low : `between ${low} and ${high}`;
}

export function profilerNote({ letter, report }, { verdict, isRun }) {
  if (!verdict.profiler_basis) return null;
  const bases = {
    compared: "by comparison with the steps that it did not time",
    at_most: "since the steps that it did not time differ only by noise",
    measured: "by its own clocks",
    estimated: "estimated from its usual cost",
  };
  const basis = bases[verdict.profiler_basis] ?? "by its own account";
  const what = hasSteps(report) && !isRun ? "a step" : "the run";
  const text = `The profiler added ${profilerAmount(verdict)} to ${what}, ${basis}.`;
  return el("p.muted.small", null, letter && `${letter}: `, text);
}

export function verdictCard(headline, summary, pace, ...body) {
  const words = el("div", null, headline, el("p", null, sentence(summary ?? "")));
  const top = el("div.verdict", null, words, el("div.pace", null, pace));
  return el("section.card", { id: "verdict", "aria-label": "Verdict" }, top, body);
}

function paceOf(report, { name, steps, verdict, isRun }) {
  const { start_up_ns } = report.steps;
  if (isRun) {
    return [
      verdict.wall_ns,
      `in the steps, less warm-up${verdict.estimated ? ", from those timed" : ""}`,
    ];
  }
  const whole = start_up_ns ? `after ${showDuration(start_up_ns)} of start-up` : "in all";
  const step = hasKinds(report) ? `a step of ${shortened(name, 40)}` : "a step";
  const caption = `${step} (median) · p99 ${showDuration(steps.wall.p99_ns)}`;
  return [steps.median.wall_ns, hasSteps(report) ? caption : whole];
}

export function reportVerdict(run, scope) {
  const { report } = run;
  const { verdict } = scope;
  const [paceNs, caption] = paceOf(report, scope);
  const pace = isKnown(paceNs) && [
    el("div.headline", null, showDuration(paceNs)),
    el("div.muted", null, caption),
  ];
  const { dispatches, commits } = report.counters;
  const isEmpty = !report.steps.count && (isKnown(dispatches) || isKnown(commits));
  const headline = el(
    `h2.headline.toned.${isEmpty ? "bad" : ""}`,
    null,
    isEmpty ? "No GPU work was captured" : boundWords(run, verdict),
  );
  const flags = report.flags.flatMap(({ kernel: name, text }) => {
    const kernel = report.kernels.find((other) => other.name === name);
    const row = kernel && scope.rowOf(kernel);
    if (!row || row.ns === 0) return [];
    return el("p", null, el("span.name", null, shortened(kernel.short_name, 120)), ` ${text}.`);
  });
  const body = [
    splitOfVerdict(run, verdict),
    changeList(run, verdict),
    verdict.at_roof && el("p.note", null, verdict.at_roof),
    flags.length > 0 && el("div.note.warn", null, flags),
    profilerNote(run, scope),
  ];
  return verdictCard(headline, verdict.summary, pace, body);
}

export function tile(title, meaning, reading, caption) {
  const lines = [title, reading, caption].map((line) => el("div", null, line));
  return el("div.tile", { title: meaning }, lines);
}

export function counterTiles({ report }, { steps: { median, worst }, isRun }) {
  const isByStep = hasSteps(report) && !(isRun && hasKinds(report));
  const statTile = (title, meaning, show, perStep, total, most, span = "in all") => {
    if (!isByStep || !isKnown(perStep)) {
      return tile(title, meaning, el("b", null, show(total)), isKnown(total) ? span : "");
    }
    const caption = `${show(total)} ${span}${most > perStep ? ` · worst ${show(most)}` : ""}`;
    return tile(title, meaning, [el("b", null, show(perStep)), " a step"], caption);
  };
  const busy = "Time in which the GPU runs any work";
  const span = report.steps.untimed_wall.count ? "while timed" : "in all";
  return el(
    "section.tiles",
    { id: "counters", "aria-label": "Counters" },
    COUNTERS.map(([key, title, meaning]) =>
      statTile(title, meaning, showCount, median[key], report.counters[key], worst[key]),
    ),
    statTile("GPU busy", busy, showDuration, median.busy_ns, report.gpu.busy_ns, null, span),
  );
}
