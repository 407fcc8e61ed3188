// The whole run: start-up, each kind of step and idle time; its tokens and its GPUs.
import { card, el, factList, swatch } from "./dom.js";
import { isKnown, shortened, showCount, showDuration, showShare } from "./format.js";
import { hasKinds, hasSteps } from "./scopes.js";
import { partsBar, partsKey } from "./summary.js";
import { knownColumns, numberColumn, Table, textColumn } from "./table.js";

const LEAST_COVERAGE = 0.95;

export function kindTitle({ name, colour }) {
  const text = el("span.name", { title: shortened(name, 500) }, name);
  return el("span.titled", null, swatch(`var(--${colour})`), text);
}

/** The run's time as a bar of its parts. */
function splitOfRun({ report }) {
  const { total_ns, start_up_ns, idle_ns, other_ns } = report.run;
  if (!total_ns) return null;
  const part = (words, timeNs, colour, isListed) => {
    return { words, timeNs, colour: `var(--${colour})`, isListed };
  };
  const parts = [
    part("start-up", start_up_ns, "run-start-up", true),
    // Several kinds have a table for a key.
    ...report.steps.kinds.map(({ name, wall_ns, colour }) =>
      hasKinds(report)
        ? part(shortened(name, 200), wall_ns, colour)
        : part("steps", wall_ns, colour, true),
    ),
    part("idle", idle_ns, "run-idle", true),
    part("other", other_ns, "run-other", true),
  ].filter(({ timeNs }) => timeNs > 0);
  if (parts.length < 2) return null;
  const listed = parts.filter(({ isListed }) => isListed);
  return [partsBar(parts, total_ns), listed.length > 0 && partsKey(listed, total_ns)];
}

function kindTable({ steps: { kinds } }, scopes) {
  const columns = knownColumns(kinds, [
    textColumn("Kind of step", ({ name }) => name, kindTitle),
    numberColumn("Steps", ({ count }) => count, showCount),
    numberColumn("Time", ({ wall_ns }) => wall_ns, showDuration),
    numberColumn("GPU busy", ({ gpu_ns }) => gpu_ns, showDuration),
    numberColumn("Median", ({ wall }) => wall.median_ns, showDuration),
    numberColumn("Mean", ({ wall }) => wall.mean_ns, showDuration),
    numberColumn("p99", ({ wall }) => wall.p99_ns, showDuration),
    numberColumn("Dispatches", ({ median }) => median.dispatches, showCount),
    numberColumn("Waits", ({ median }) => median.waits, showCount),
    textColumn("Bound", ({ verdict }) => verdict.bound),
  ]);
  return new Table(kinds, columns, { choose: ({ name }) => scopes.chooseKind(name) }).element;
}

function runFacts({ run }) {
  const tokens = ({ count, median_ns, p99_ns }) =>
    count > 0 && [
      el("b", null, showDuration(median_ns)),
      count > 1 && ` · p99 ${showDuration(p99_ns)}`,
    ];
  const gpuFact = ({ number, name, busy_ns, busy_share, dispatches }) => [
    [...new Set([`GPU ${number}`, name])].filter(Boolean).join(" · "),
    [
      isKnown(busy_share) && [el("b", null, showShare(busy_share)), " busy in the steps · "],
      isKnown(busy_ns) && `${showDuration(busy_ns)} and `,
      `${showCount(dispatches)} dispatches in all`,
    ],
  ];
  const facts = [
    ["Time to first token", tokens(run.time_to_first_token)],
    ["Time between tokens", tokens(run.time_between_tokens)],
    ...(run.gpus.length > 1 ? run.gpus.map(gpuFact) : []),
  ];
  return facts.some(([, value]) => value) && factList(facts);
}

export function runCard(run, scopes) {
  const { report } = run;
  const { total_ns } = report.run;
  const { coverage } = report.steps;
  const body = [
    hasSteps(report) && splitOfRun(run),
    hasKinds(report) && kindTable(report, scopes),
    runFacts(report),
    isKnown(coverage) &&
      coverage < LEAST_COVERAGE &&
      el("p.note.warn", null, `The steps hold only ${showShare(coverage)} of the GPU's work.`),
  ].filter(Boolean);
  const total = total_ns > 0 && el("span", null, el("b", null, showDuration(total_ns)), " in all");
  return body.length > 0 && card("run", "The run", total, body);
}
