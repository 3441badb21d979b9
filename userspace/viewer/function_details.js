// The drawer with one function's callers, callees and lines.
import { byId, fill, h, remembering } from "./dom.js";
import { isFunctionKind } from "./figures.js";
import { findNeighbours, sumSelfByLine } from "./neighbours.js";
import { Kind } from "./profile.js";
import { amountOf, callsOf, estimateTag, functionLink, moreButton, shareBar } from "./widgets.js";
import { explainFrame, formatShare, functionName, functionPlace } from "./wording.js";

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
    if (isOpen) this.redraw(figures, view.func);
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
      estimateTag(profile, "functions", "times estimated"),
      figures.hasCalls && estimateTag(profile, "calls", "calls not exact"),
    );
    fill(
      byId("details-lists"),
      row ? this.lists(figures, row) : h("p.remark", null, "The filters leave none of its time."),
    );
  }

  lists(figures, row) {
    const { profile } = this.app;
    const { callers, callees } = findNeighbours(profile, figures, row.func);
    // A trace knows only each function's first line.
    const hasLines =
      profile.kind !== "traced" && [Kind.python, Kind.native].includes(profile.kinds[row.func]);
    const lines = hasLines ? sumSelfByLine(profile, figures, row.func) : [];
    return [
      this.list("callers", ["Callers", "Total"], callers, row.total, figures.hasCalls),
      this.list("callees", ["Callees", "Total"], callees, row.total, figures.hasCalls),
      lines.length > 0 && this.list("lines", ["Lines", "Self"], lines, row.self, false),
    ];
  }

  list(id, [nameTitle, timeTitle], rows, whole, hasCalls) {
    const section = h("div", { id });
    const heading = (key, title) => h("th", { scope: "col", "data-column": key }, title);
    const show = (count) => {
      const head = h(
        "tr",
        null,
        heading("name", nameTitle),
        heading("total", timeTitle),
        hasCalls && heading("calls", "Calls"),
      );
      const body = rows.slice(0, count).map((row) => this.listRow(row, whole, hasCalls));
      fill(
        section,
        h("table", null, h("thead", null, head), h("tbody", null, body)),
        moreButton(rows.length - count, NEIGHBOUR_STEP, () => show(count + NEIGHBOUR_STEP)),
      );
    };
    show(NEIGHBOUR_STEP);
    return section;
  }

  listRow(row, whole, hasCalls) {
    const cell = (key, content) => h("td", { "data-column": key }, content);
    const time = h(
      "div.measure",
      { style: shareBar(row.total, whole) },
      amountOf(this.app.profile, row.total),
      h("span.share", null, formatShare(row.total, whole)),
    );
    return h(
      "tr",
      null,
      cell(
        "name",
        row.label ? h("span.name.muted", null, row.label) : functionLink(this.app, row.func),
      ),
      cell("total", time),
      hasCalls && cell("calls", callsOf(row.calls, row.primitiveCalls)),
    );
  }
}
