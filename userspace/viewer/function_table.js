// The sortable table of functions.
import { byId, fill, h, remembering } from "./dom.js";
import { amountOf, callsOf, estimateTag, functionLink, moreButton, shareBar } from "./widgets.js";
import { formatCount, formatShare } from "./wording.js";

const FIRST_FUNCTION_COUNT = 50;
const MORE_FUNCTION_COUNT = 200;
const SELF_HINT = "In the function's own code, without GC and selector idle";
const TOTAL_HINT = "With everything under it, once per stack";

function averageOf(row) {
  return row.primitiveCalls ? Math.floor(row.total / row.primitiveCalls) : 0;
}

function timeColumn(profile, key, title, hint, whole) {
  const cell = (row) =>
    h(
      "div.measure",
      { style: shareBar(row[key], whole) },
      amountOf(profile, row[key]),
      h("span.share", null, row[key] ? formatShare(row[key], whole) : ""),
    );
  return { key, title, hint, cell, value: (row) => row[key] };
}

function countColumn(key, primitiveKey, title, hint) {
  const cell = (row) => callsOf(row[key], row[primitiveKey]);
  return { key, title, hint, cell, value: (row) => row[key] };
}

// CPU stands beside wall time, unless it would say the same or nothing.
function chooseColumns(profile, { total, cpuTotal, hasCalls, functions }) {
  const hasBoth = profile.clocks === "both" && cpuTotal > 0 && cpuTotal < total;
  const clock = profile.isOnTaskClock ? "Task" : "Wall";
  const time = (...column) => timeColumn(profile, ...column);
  return [
    hasBoth && time("cpuSelf", "CPU self", SELF_HINT, cpuTotal),
    hasBoth && time("cpuTotal", "CPU total", TOTAL_HINT, cpuTotal),
    time("self", hasBoth ? `${clock} self` : "Self", SELF_HINT, total),
    time("total", hasBoth ? `${clock} total` : "Total", TOTAL_HINT, total),
    hasCalls && countColumn("calls", "primitiveCalls", "Calls", "All / those not recursive"),
    functions.some((row) => row.resumes) &&
      countColumn("resumes", "primitiveResumes", "Resumes", "A generator's steps after its first"),
    hasCalls && {
      key: "average",
      title: "Average",
      hint: "Total time for each call that was not recursive",
      cell: (row) => amountOf(profile, averageOf(row)),
      value: averageOf,
    },
  ].filter(Boolean);
}

function compareNames(a, b) {
  const compare = (left, right) => (left < right ? -1 : Number(left > right));
  return compare(a.name, b.name) || compare(a.shortFile, b.shortFile) || a.line - b.line;
}

export class FunctionTable {
  constructor(app) {
    this.app = app;
    this.shownCount = FIRST_FUNCTION_COUNT;
    this.columnsFor = remembering((figures) => chooseColumns(app.profile, figures));
    this.nameColumn = {
      key: "name",
      title: "Function",
      hint: "Click one for its callers and callees",
      cell: (row) => functionLink(app, row.func),
    };
    this.sortedFor = remembering((rows, column, isReversed) => this.sort(rows, column, isReversed));
    this.redraw = remembering((...inputs) => this.draw(...inputs));
  }

  // Names go up and figures go down.
  sort(rows, { value }, isReversed) {
    const { functions } = this.app.profile;
    const sorted = rows.toSorted(
      value
        ? (a, b) => value(b) - value(a) || b.self - a.self || b.total - a.total
        : (a, b) => compareNames(functions[a.func], functions[b.func]),
    );
    return isReversed ? sorted.reverse() : sorted;
  }

  render() {
    const { figures, found, view } = this.app;
    this.redraw(figures, found, view.sort, view.reverse, view.func, this.shownCount);
  }

  draw(figures, found, sortKey, isReversed, chosen) {
    const columns = [this.nameColumn, ...this.columnsFor(figures)];
    const columnOf = (wanted) => columns.find(({ key }) => key === wanted);
    // By CPU unless asked, or parked threads would lead every table. Tasks' waits are wanted.
    const usual = this.app.profile.isOnTaskClock ? columnOf("self") : columns[1];
    const sortColumn = columnOf(sortKey) ?? usual;
    const sorted = this.sortedFor(figures.functions, sortColumn, isReversed);
    const rows = found ? sorted.filter(({ func }) => found.isMatch[func]) : sorted;
    const tableRow = (row) =>
      h(
        row.func === chosen ? "tr.chosen" : "tr",
        null,
        columns.map(({ key, cell }) => h("td", { "data-column": key }, cell(row))),
      );

    byId("function-count").textContent =
      `${found ? `${formatCount(rows.length)} of ` : ""}${formatCount(sorted.length)}`;
    fill(
      byId("function-head"),
      columns.map((column) => this.heading(column, column === sortColumn, isReversed)),
    );
    fill(byId("function-rows"), rows.slice(0, this.shownCount).map(tableRow));
    fill(
      byId("function-foot"),
      !rows.length && h("p.remark", null, "No function matches the search and the filters."),
      moreButton(rows.length - this.shownCount, MORE_FUNCTION_COUNT, () => {
        this.shownCount += MORE_FUNCTION_COUNT;
        this.render();
      }),
    );
    this.label(figures);
  }

  heading({ key, title, hint, value }, isSorted, isReversed) {
    const order = Boolean(value) === isReversed ? "ascending" : "descending";
    const onclick = () => this.app.change({ sort: key, reverse: isSorted && !isReversed });
    return h(
      "th",
      { scope: "col", "data-column": key, "aria-sort": isSorted ? order : null },
      h("button", { "data-key": key, title: hint, onclick }, title),
    );
  }

  label({ hasCalls, filter }) {
    const { profile, view } = this.app;
    const isByState = view.states.length || view.clock === "cpu" || profile.exported.stateMask;
    const remarks = [
      profile.hasCalls && !hasCalls && "No call counts: they are not kept by time.",
      hasCalls && isByState && "Calls are counted whatever the clock and the states.",
      profile.isOnTaskClock && "A total stays within its task.",
      filter.isOnlyGc && "Self is the GC time that a function triggered.",
    ];
    fill(
      byId("function-tags"),
      estimateTag(profile, "functions", "times estimated"),
      hasCalls && estimateTag(profile, "calls", "calls not exact"),
      h("span.remark", null, remarks.filter(Boolean).join(" ")),
    );
  }
}
