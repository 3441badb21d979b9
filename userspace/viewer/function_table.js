// The sortable table of functions.
import { byId, fill, h, remembering } from "./dom.js";
import { compareTexts, Table, tableRow } from "./table.js";
import { findLongestCall } from "./thread_track.js";
import { windowAround } from "./time_window.js";
import { amountOf, callsOf, estimateTag, functionLink, measureOf } from "./widgets.js";

export const FIRST_FUNCTION_COUNT = 25;
const SELF_HINT = "In the function's own code, without GC and selector idle";
const TOTAL_HINT = "With everything under it, once per stack";

function averageOf(row) {
  return row.primitiveCalls ? Math.floor(row.total / row.primitiveCalls) : 0;
}

function timeColumn(profile, key, title, hint, whole) {
  const cell = (row) => measureOf(profile, row[key], whole);
  return { key, title, hint, cell, value: (row) => row[key] };
}

function countColumn(key, primitiveKey, title, hint) {
  const cell = (row) => callsOf(row[key], row[primitiveKey]);
  return { key, title, hint, cell, value: (row) => row[key] };
}

export function clockTitle({ clock }) {
  return { task: "Task", busy: "Busy" }[clock] ?? "Wall";
}

// Unless asked otherwise, or parked threads would lead every table on the wall clock.
export function ranksFunctionsByCpu({ clock, states, sort }) {
  if (sort === "self" || sort === "total") return false;
  return sort.startsWith("cpu") || (clock === "wall" && !states.length);
}

function showLongestCall({ profile, figures, change }, func) {
  const call = findLongestCall(profile, figures.filter.hasThread, func);
  if (!call) return;
  const { thread, fromNs, toNs } = call;
  change({ chart: thread, range: [fromNs, toNs], ...windowAround(fromNs, toNs) });
  byId("timeline").scrollIntoView({ block: "nearest" });
}

function longestCallColumn(app) {
  const { profile } = app;
  const cell = ({ func, longestCall }) => {
    const onclick = () => showLongestCall(app, func);
    const amount = amountOf(profile, longestCall);
    return profile.hasTimeline && longestCall > 0
      ? h("button.link", { title: "Show this call on the timeline", onclick }, amount)
      : amount;
  };
  const hint = "One call, or one step of a generator, on the wall clock";
  return { key: "longest", title: "Longest", hint, cell, value: (row) => row.longestCall };
}

// CPU stands beside wall time, unless it would say the same or nothing.
function chooseColumns(app, { total, cpuTotal, hasCalls, functions }) {
  const { profile, view } = app;
  const hasBoth = profile.clocks === "both" && cpuTotal > 0 && cpuTotal < total;
  const clock = clockTitle(view);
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
    functions.some((row) => row.longestCall) && longestCallColumn(app),
  ].filter(Boolean);
}

export function nameColumn({ functions }, hint, cell) {
  const compare = (left, right) => {
    const [a, b] = [functions[left.func], functions[right.func]];
    return (
      compareTexts(a.name, b.name) || compareTexts(a.shortFile, b.shortFile) || a.line - b.line
    );
  };
  return { key: "name", title: "Function", hint, cell, compare };
}

export class FunctionTable {
  constructor(app) {
    const hint = "Click one for its callers and callees";
    const names = nameColumn(app.profile, hint, (row) => functionLink(app, row.func));
    this.app = app;
    this.table = new Table(app, "function", FIRST_FUNCTION_COUNT, ["sort", "reverse"]);
    this.columnsFor = remembering((figures) => [names, ...chooseColumns(app, figures)]);
    this.rowsFor = remembering((rows) =>
      rows.toSorted((a, b) => b.self - a.self || b.total - a.total),
    );
    this.redraw = remembering((...inputs) => this.draw(...inputs));
  }

  render() {
    const { figures, found, view } = this.app;
    this.redraw(figures, found, view.func, this.table.order);
  }

  draw(figures, found, chosen) {
    const { view } = this.app;
    const columns = this.columnsFor(figures);
    this.table.draw(columns, this.rowsFor(figures.functions), {
      usualKey: ranksFunctionsByCpu(view) ? columns[1].key : "self",
      isKept: found && (({ func }) => found.isMatch[func]),
      rowsOf: (row) =>
        tableRow(row.func === chosen ? "tr.chosen" : "tr", columns, ({ cell }) => cell(row)),
      emptyText: "No function matches the search and the filters.",
    });
    this.label(figures);
  }

  label({ hasCalls, filter }) {
    const { profile, view } = this.app;
    const isByState = view.states.length || view.clock === "cpu" || profile.exported.stateMask;
    const remarks = [
      profile.hasCalls && !hasCalls && "No call counts: they are not kept by time.",
      hasCalls && isByState && "Calls are counted whatever the clock and the states.",
      profile.isOnTaskClock && "A total stays within its task.",
      filter.isOnlyOwnCode && "Self includes what a function calls in libraries.",
      filter.isOnlyGc && "Self is the GC time that a function triggered.",
    ];
    fill(
      byId("function-tags"),
      estimateTag(profile, "functions", profile.countsBytes ? "estimated" : "times estimated"),
      hasCalls && estimateTag(profile, "calls", "calls not exact"),
      h("span.remark", null, remarks.filter(Boolean).join(" ")),
    );
  }
}
