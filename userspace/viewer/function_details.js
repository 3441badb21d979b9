// The drawer with one function's callers, callees and lines.
import { byId, fill, h, remembering } from "./dom.js";
import { isFunctionKind } from "./figures.js";
import { clockTitle, ranksFunctionsByCpu } from "./function_table.js";
import { findNeighbours, sumSelfByLine } from "./neighbours.js";
import { Kind } from "./profile.js";
import { showSource } from "./source_panel.js";
import { amountOf, callsOf, estimateTag, functionLink, measureOf, moreButton } from "./widgets.js";
import { explainFrame, functionName, functionPlace } from "./wording.js";

const NEIGHBOUR_STEP = 50;

export class FunctionDetails {
  constructor(app) {
    this.app = app;
    this.drawer = byId("details");
    this.opener = null;
    this.redraw = remembering((figures, func) => this.draw(figures, func));
    byId("close-details").onclick = () => app.change({ func: null });
  }

  render() {
    const { profile, figures, view } = this.app;
    const isOpen = view.func !== null && isFunctionKind(profile.kinds[view.func]);
    const hadFocus = this.drawer.contains(document.activeElement);
    const opens = isOpen && this.drawer.hidden;

    this.drawer.hidden = !isOpen;
    if (isOpen) this.redraw(figures, view.func, view.sort);
    // It is last on the page, so Tab would take long to get there, and to get back.
    if (opens) this.opener = document.activeElement;
    if (opens || (isOpen && hadFocus)) this.drawer.focus({ preventScroll: true });
    if (!isOpen && hadFocus) this.returnFocus();
  }

  returnFocus() {
    const { opener } = this;
    const twin = document.querySelector(`main [data-key="${opener.dataset.key}"]`);
    (opener.isConnected ? opener : twin)?.focus({ preventScroll: true });
  }

  draw(figures, index) {
    const { profile } = this.app;
    const func = profile.functions[index];
    const row = figures.functions.find((other) => other.func === index);
    const figure = (label, value) => h("span.figure", null, h("span.muted", null, label), value);

    fill(
      byId("details-title"),
      h("bdi.name", null, functionName(func)),
      h("bdi.place", null, functionPlace(func, func.line, func.file) || explainFrame(func)),
    );
    fill(
      byId("details-figures"),
      row && figure("self ", amountOf(profile, row.self)),
      row && figure("total ", amountOf(profile, row.total)),
      row && figures.hasCalls && figure("calls ", callsOf(row.calls, row.primitiveCalls)),
      estimateTag(profile, "functions", profile.countsBytes ? "estimated" : "times estimated"),
      figures.hasCalls && estimateTag(profile, "calls", "calls not exact"),
      profile.sources.some(({ file }) => file === func.file) &&
        h("button.link", { type: "button", onclick: () => showSource(this.app, func) }, "Source"),
    );
    fill(
      byId("details-lists"),
      row ? this.lists(figures, row) : h("p.remark", null, this.explainAbsence(index)),
    );
  }

  explainAbsence(index) {
    const { profile, view } = this.app;
    const { tree, samples } = profile;
    if (view.frames === "own" && profile.isLibrary[index]) return "It is not your own code.";
    const hasTime = (node) => {
      for (let at = node; at; at = tree.parent[at]) if (tree.func[at] === index) return true;
      return false;
    };
    if (samples.leaf.some((leaf, row) => samples.time[row] > 0 && hasTime(leaf))) {
      return "The clock and the filters leave none of its time.";
    }
    return profile.taskParts && !profile.isOnTaskClock
      ? "It was only seen awaiting, which takes no thread's time. For its callers, export the capture with --clock task."
      : "No sample fell into it.";
  }

  lists(figures, row) {
    const { profile } = this.app;
    const { callers, callees } = findNeighbours(profile, figures, row.func);
    const total = { key: "total", title: "Total", whole: row.total };
    // A trace knows only each function's first line.
    const hasLines =
      profile.kind !== "traced" && [Kind.python, Kind.native].includes(profile.kinds[row.func]);
    return [
      this.list("callers", "Callers", [total], callers, figures.hasCalls),
      this.list("callees", "Callees", [total], callees, figures.hasCalls),
      hasLines && this.lines(figures, row),
    ];
  }

  // They are ranked as the table of functions is.
  lines(figures, { func, self, cpuSelf }) {
    const { profile, view } = this.app;
    const lines = sumSelfByLine(profile, figures, func);
    const hasBoth = cpuSelf > 0 && cpuSelf < self;
    const isByCpu = hasBoth && ranksFunctionsByCpu(view);
    const columns = [
      hasBoth && { key: "cpu", title: "CPU self", whole: cpuSelf, isSorted: isByCpu },
      {
        key: "total",
        title: hasBoth ? `${clockTitle(view)} self` : "Self",
        whole: self,
        isSorted: !isByCpu,
      },
    ].filter(Boolean);
    lines.sort((a, b) => (isByCpu && b.cpu - a.cpu) || b.total - a.total);
    return lines.length > 0 && this.list("lines", "Lines", columns, lines, false);
  }

  list(id, nameTitle, columns, rows, hasCalls) {
    const section = h("div", { id });
    const heading = ({ key, title, isSorted }) =>
      h(
        "th",
        { scope: "col", "data-column": key, "aria-sort": isSorted ? "descending" : null },
        h("span", null, title),
      );
    const titles = [
      { key: "name", title: nameTitle },
      ...columns,
      ...(hasCalls ? [{ key: "calls", title: "Calls" }] : []),
    ];
    const show = (count) => {
      const head = h("tr", null, titles.map(heading));
      const body = rows.slice(0, count).map((row) => this.listRow(row, columns, hasCalls));
      fill(
        section,
        h("table", null, h("thead", null, head), h("tbody", null, body)),
        moreButton(rows.length - count, NEIGHBOUR_STEP, () => show(count + NEIGHBOUR_STEP)),
      );
    };
    show(NEIGHBOUR_STEP);
    return section;
  }

  listRow(row, columns, hasCalls) {
    const cell = (key, content) => h("td", { "data-column": key }, content);
    return h(
      "tr",
      null,
      cell(
        "name",
        row.label ? h("span.name.muted", null, row.label) : functionLink(this.app, row.func),
      ),
      columns.map(({ key, whole }) => cell(key, measureOf(this.app.profile, row[key], whole))),
      hasCalls && cell("calls", callsOf(row.calls, row.primitiveCalls)),
    );
  }
}
