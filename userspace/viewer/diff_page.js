// The viewer's mode for a diff: the same flame graph, search and keys, on what changed.
import { changeOfFrame, decidingChange, isNoise, judgeChange, readDiff } from "./diff_profile.js";
import { byId, fill, h, remembering } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { FIRST_FUNCTION_COUNT, nameColumn } from "./function_table.js";
import { describeFilters, listNotices, renderTitle } from "./heading.js";
import { Table } from "./table.js";
import { Toolbar } from "./toolbar.js";
import { amountOf, functionLink, swatch } from "./widgets.js";
import { counted, formatAmount, functionName, functionPlace, spellFunction } from "./wording.js";

const VERDICT_LABELS = {
  new: "new",
  grew: "grew",
  same: "the same, or noise",
  shrank: "shrank",
  gone: "gone",
};
// Less than this prints as 0.0.
const SHOWN_MIN_POINTS = 0.05;
const FAINTEST_OPACITY = 0.35;

function pointsOf({ point }, { before, after }) {
  return (after - before) / point;
}

function spellChange(profile, change) {
  const { before, after, margin } = change;
  const signed = (number, digits) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(digits)}`;
  const relative = before && after ? `${signed((100 * (after - before)) / before, 0)}%` : "";
  return {
    points: signed(pointsOf(profile, change), 1),
    margin: margin ? `± ${(margin / profile.point).toFixed(1)}` : "",
    relative: isNoise(change) ? "noise" : before === after ? "" : relative || judgeChange(change),
  };
}

function changeCell(profile, change) {
  const { points, margin, relative } = spellChange(profile, change);
  return h(
    `span.change.${judgeChange(change)}`,
    { title: `Points of the total before ${margin}`.trim() },
    h("data", { value: pointsOf(profile, change) }, points),
    h("span.share", null, relative),
  );
}

class DiffGraph extends FlameGraph {
  constructor(app) {
    super(app);
    // Doubling or halving has the full colour, however small the frame.
    this.paintOf = (frame) => {
      const change = decidingChange(app.profile, frame, changeOfFrame(app.profile, frame));
      const verdict = judgeChange(change);
      const doublings = Math.min(Math.abs(Math.log2(change.after / change.before)), 1);
      const opacity =
        verdict === "same" ? 1 : FAINTEST_OPACITY + (1 - FAINTEST_OPACITY) * doublings;
      return [`change-${verdict}`, opacity];
    };
  }

  legend() {
    return Object.entries(VERDICT_LABELS).map(([verdict, label]) => [`change-${verdict}`, label]);
  }

  describeBriefly(frame) {
    const { profile } = this.app;
    const change = changeOfFrame(profile, frame);
    const amounts = [amountOf(profile, change.before), " → ", amountOf(profile, change.after)];
    return [h("span.figure", null, amounts), changeCell(profile, change)];
  }

  describe(frame) {
    const { profile } = this.app;
    const func = profile.functions[frame.func];
    const change = changeOfFrame(profile, frame);
    const deciding = decidingChange(profile, frame, change);
    const line = (label, text) => [h("dt", null, label), h("dd", null, text)];
    const spell = (which) => {
      const { points, margin, relative } = spellChange(profile, which);
      return [`${points} ${margin}`.trim(), " points", relative && `, ${relative}`];
    };
    return [
      h("bdi.name", null, functionName(func)),
      h("bdi.place", null, functionPlace(func)),
      h(
        "dl",
        null,
        line("Before", formatAmount(profile, change.before)),
        line("After", formatAmount(profile, change.after)),
        line("Change", spell(change)),
        deciding !== change && line("Coloured as under all callers", spell(deciding)),
      ),
    ];
  }

  describeCrowd({ crowd }) {
    return h("span.name", null, `${counted(crowd.length, "frame")} too narrow to draw`);
  }
}

// As in the text, real changes come first, and the largest of those either way.
function diffColumns(app) {
  const { profile, change } = app;
  const side = (part, key, title) => ({
    key: `${part}-${key}`,
    title,
    cell: (row) => amountOf(profile, row[part][key]),
    value: (row) => row[part][key],
  });
  // The self column also puts a real change of the total before all noise.
  const size = (which) => Math.abs(pointsOf(profile, which));
  const isReal = (which) => !isNoise(which) && size(which) >= SHOWN_MIN_POINTS;
  const rank = (row, part) => {
    if (isReal(row[part])) return size(row[part]);
    return isReal(row.total) ? -1 / (1 + size(row.total)) : -1 - 1 / (1 + size(row[part]));
  };
  const columnsOf = (part, title) => [
    side(part, "before", `${title} before`),
    side(part, "after", "after"),
    {
      key: part,
      title: "points, and change",
      hint: "A point is 1% of the total before",
      cell: (row) => changeCell(profile, row[part]),
      value: (row) => rank(row, part),
    },
  ];
  const find = ({ func }) =>
    change({ search: spellFunction(profile.functions[func]) }, { amends: true });
  const link = (row) => functionLink({ profile, change: find }, row.func);
  return [
    nameColumn(profile, "Click one to find it in the graph", link),
    ...columnsOf("self", "Self"),
    ...columnsOf("total", "Total"),
  ];
}

function renderDiffHeading(profile) {
  const { sides, figuresText, states, stateChanges } = profile;
  const sideNotices = sides.map(({ text, range }, side) => [
    side ? "After" : "Before",
    h("bdi", null, range ? `${text}; ${range}` : text),
  ]);
  const stateRow = (change, state) =>
    change.before + change.after > 0 &&
    h(
      "div.state",
      { "data-key": states[state].key, title: `${formatAmount(profile, change.before)} before` },
      h("span.label", null, swatch(states[state].key), states[state].label),
      amountOf(profile, change.after),
      changeCell(profile, change),
    );
  const title = sides.map(({ path }) => path.replace(/^.*\/(?=.)/, "")).join(" → ");

  renderTitle(profile, title, title, `${figuresText} A frame is as wide as both together.`);
  fill(byId("notices"), listNotices([...sideNotices, describeFilters(profile)].filter(Boolean)));
  fill(byId("states").querySelector(".title"), h("h2", null, "By state: after, points, change"));
  fill(byId("state-list"), stateChanges.map(stateRow));
  byId("states").hidden = profile.countsBytes;
  byId("clocks").hidden = true;
  document.documentElement.dataset.mode = "diff";
}

function startDiff(app) {
  const { profile } = app;
  const graph = new DiffGraph(app);
  const toolbar = new Toolbar(app, graph, null);
  const table = new Table(app, "function", FIRST_FUNCTION_COUNT, ["sort", "reverse"]);
  const columns = diffColumns(app);
  const figures = { nodes: profile.columns.both, total: profile.columns.both.width[0] };
  const drawTableFor = remembering((found, isOnlyOwnCode) =>
    table.draw(columns, profile.rows, {
      usualKey: isOnlyOwnCode ? "total" : "self",
      isKept:
        (found || isOnlyOwnCode) &&
        (({ func }) =>
          (!found || found.isMatch[func]) && !(isOnlyOwnCode && profile.isLibrary[func])),
      emptyText: "No function matches the search.",
    }),
  );

  renderDiffHeading(profile);
  return {
    sum() {
      app.figures = figures;
    },
    render() {
      toolbar.render();
      graph.render();
      drawTableFor(app.found, app.view.frames === "own", table.order);
    },
  };
}

export function diffPage(diff) {
  return { profile: readDiff(diff), fields: {}, start: startDiff };
}
