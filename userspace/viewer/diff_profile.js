// Reads the data that userspace/formats/html_diff.c wrote, and judges each change in it.
//
// A change is { before, after, margin }, all in the unit of the page's figures.
import { describeCode } from "./folding.js";
import { Kind, standIn } from "./profile.js";
import { numberDepthFirst } from "./stack_tree.js";

// Less than this much of a frame's own figure is no change worth a colour.
const CHANGE_MIN_SHARE = 0.02;
// As in analysis/diff.c.
const MARGIN_STANDARD_ERRORS = 3;

function readChange(figures) {
  const [before, after, margin] = figures;
  return { before, after, margin };
}

// `width` has all that is under a node, and `own` the part that ends there.
function readColumn({ count, parent }, numbers, values) {
  const width = new Float64Array(count);
  values.forEach((value, branch) => {
    width[numbers[branch]] = value;
  });
  const own = width.slice();
  for (let node = 1; node < count; node++) own[parent[node]] -= width[node];
  // Rounding leaves crumbs where nothing ends.
  return { width, own: own.map((value, node) => (value > width[node] * 1e-9 ? value : 0)) };
}

export function readDiff(diff) {
  const readFunction = (func) => {
    const wait = func.kind === undefined && diff.states.find(({ frame }) => frame === func.name);
    return wait ? standIn(Kind.wait, wait.frame, wait.key) : { ...func, line: 0 };
  };
  const functions = [...diff.functions.map(readFunction), standIn(Kind.root, "all")];
  const func = Int32Array.from(diff.branchFunction).fill(functions.length - 1, 0, 1);
  const { numbers, tree } = numberDepthFirst({
    count: func.length,
    parent: diff.branchParent,
    func,
  });
  const column = (figureOf) =>
    readColumn(tree, numbers, diff.branchChange.map(readChange).map(figureOf));
  return {
    ...diff,
    ...describeCode(functions, tree),
    functions,
    tree,
    estimated: [],
    columns: {
      before: column(({ before }) => before),
      after: column(({ after }) => after),
      // Variances add up, and margins don't.
      variance: column(({ margin }) => margin ** 2),
      both: column(({ before, after }) => before + after),
    },
    stateChanges: diff.stateChanges.map(readChange),
    rows: functions.flatMap(({ self, total }, index) =>
      total ? [{ func: index, self: readChange(self), total: readChange(total) }] : [],
    ),
  };
}

export function changeOfFrame({ columns }, frame) {
  const [before, after] = [frame.sum(columns.before), frame.sum(columns.after)];
  return { before, after, margin: Math.sqrt(frame.sum(columns.variance)) };
}

export function isNoise({ before, after, margin }) {
  return margin > 0 && Math.abs(after - before) <= margin;
}

// Returns "new", "gone", "grew", "shrank" or "same".
export function judgeChange(change) {
  const { before, after } = change;
  if (isNoise(change) || Math.abs(after - before) <= before * CHANGE_MIN_SHARE) return "same";
  if (!before || !after) return before ? "gone" : "new";
  return after > before ? "grew" : "shrank";
}

// A function with many callers has few samples under each, and all of them together may show what
// none does alone. So a frame takes its function's change, if it has none beyond noise and fits that.
export function decidingChange({ functions }, frame, change) {
  const { total } = functions[frame.func];
  if (!total || !isNoise(change)) return change;
  const whole = readChange(total);
  const share = (change.before + change.after) / (whole.before + whole.after);
  const expected = share * (whole.after - whole.before);
  const seen = change.after - change.before;
  const misfit = Math.abs(seen - expected);
  // A frame that is nearer to no change keeps that, if it has the samples to tell the two apart.
  const canTell = Math.abs(expected) > change.margin / MARGIN_STANDARD_ERRORS;
  const fits = misfit <= change.margin && (misfit <= Math.abs(seen) || !canTell);
  return fits && !isNoise(whole) ? whole : change;
}
