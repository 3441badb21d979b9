// The flame graph's panel: zooming, the pointer, the keyboard, and the line of details.
import { byId, fill, freshContext, h, remembering } from "./dom.js";
import { isFunctionKind } from "./figures.js";
import { layOutFlames, paintFlames, ROW_PX } from "./flame_painter.js";
import { newFlameTree } from "./flame_tree.js";
import { FRAME_COLOURS, frameColour } from "./palette.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { amountOf, countOf, estimateTag, swatch } from "./widgets.js";
import {
  counted,
  explainFrame,
  formatAmount,
  formatShare,
  functionName,
  functionPlace,
} from "./wording.js";

export class FlameGraph {
  constructor(app) {
    const { profile, change } = app;
    this.app = app;
    this.scroller = byId("flame-scroller");
    this.canvas = byId("flame-canvas");
    this.treeFor = remembering((figures, inverted) => newFlameTree(profile, figures, inverted));
    this.rowsFor = remembering(layOutFlames);
    this.wholeRowsFor = remembering(layOutFlames);
    this.hovered = null;

    this.scroller.addEventListener("scroll", () => this.paint());
    for (const type of ["focus", "blur"]) this.scroller.addEventListener(type, () => this.paint());
    this.scroller.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("pointermove", (event) => this.onHover(event));
    this.canvas.addEventListener("pointerleave", () => this.hover(null));
    this.canvas.addEventListener("click", (event) => this.zoomTo(this.boxAt(event)?.frame));
    byId("top-down").onclick = () => this.invert(false);
    byId("inverted").onclick = () => this.invert(true);
    byId("reset-zoom").onclick = () => change({ zoom: [] });

    const used = new Set(profile.functions.map((func) => frameColour(profile, func)));
    const legend = Object.entries(FRAME_COLOURS).filter(([colour]) => used.has(colour));
    fill(
      byId("flame-legend"),
      legend.map(([colour, label]) => h("span", null, swatch(colour), label)),
    );
    fill(byId("flame-tags"), estimateTag(profile, "functions"));
  }

  render() {
    const { figures, view } = this.app;
    const lastZoomed = this.zoomed;
    this.root = this.treeFor(figures, view.inverted);
    this.zoomed = this.root.descend(view.zoom);
    const width = this.scroller.clientWidth;
    const wholeRows = this.wholeRowsFor(this.root, this.root, width);
    this.rows = this.zoomed === this.root ? wholeRows : this.rowsFor(this.root, this.zoomed, width);
    // Zooming in never shrinks it, which would pull the table up under the pointer.
    const rowCount = Math.max(this.rows.length, wholeRows.length);
    this.scroller.style.setProperty("--full-height", `${rowCount * ROW_PX}px`);

    byId("top-down").setAttribute("aria-pressed", !view.inverted);
    byId("inverted").setAttribute("aria-pressed", view.inverted);
    byId("reset-zoom").disabled = this.zoomed === this.root;
    byId("flame-empty").hidden = figures.total > 0;
    byId("flame-extent").style.height = `${this.rows.length * ROW_PX}px`;
    if (this.zoomed !== lastZoomed) {
      this.cursor = this.zoomed;
      this.hovered = null;
      this.revealChildren();
    }
    this.describeCursor();
    this.paint();
  }

  revealChildren() {
    const { scrollTop, clientHeight } = this.scroller;
    const top = this.zoomed.depth * ROW_PX;
    if (top < scrollTop || top > scrollTop + clientHeight - 4 * ROW_PX) {
      this.scroller.scrollTop = top - 2 * ROW_PX;
    }
  }

  paint() {
    const { profile, palette, found, view, figures } = this.app;
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const height = Math.min(clientHeight, this.rows.length * ROW_PX);
    const cursor = this.scroller.matches(":focus-visible") ? this.cursor : null;
    paintFlames(freshContext(this.canvas, clientWidth, height), figures.total ? this.rows : [], {
      profile,
      palette,
      found,
      outlined: (frame) => frame === cursor || frame === this.hovered || frame.func === view.func,
      scrollTop,
      height,
    });
  }

  invert(inverted) {
    if (inverted !== this.app.view.inverted) this.app.change({ inverted, zoom: [] });
  }

  zoomTo(frame) {
    if (frame) this.app.change({ zoom: frame.path.map(({ func }) => func) });
  }

  // Steps through the frames that the search found, widest first. Inverted, those are leaves.
  zoomToMatch(step) {
    const { profile, figures, found, view } = this.app;
    if (!found) return;
    const { width } = figures.nodes;
    const matches = view.inverted
      ? this.root.children.filter(({ func }) => found.isMatch[func])
      : found.nodes.toSorted((a, b) => width[b] - width[a]);
    const at = matches.indexOf(view.inverted ? this.zoomed : this.zoomed.node);
    const match = matches.at(at < 0 ? Math.min(step, 0) : (at + step) % matches.length);
    if (!match || view.inverted) return this.zoomTo(match);

    const funcs = [];
    for (let node = match; node; node = profile.tree.parent[node]) {
      funcs.push(profile.tree.func[node]);
    }
    this.app.change({ zoom: funcs.reverse() });
  }

  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_PX)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
  }

  hover(frame) {
    this.canvas.style.cursor = frame ? "pointer" : "";
    hideTooltip();
    if (frame === this.hovered) return;
    this.hovered = frame;
    this.paint();
  }

  onHover(event) {
    const box = this.app.figures.total && this.boxAt(event);
    this.hover(box && !box.crowd ? box.frame : null);
    if (box) showTooltip(event, box.crowd ? this.describeCrowd(box) : this.describe(box.frame));
  }

  // Left and right reach siblings that are too narrow to draw, and then the next box in the row.
  beside(step) {
    const { cursor } = this;
    if (cursor.depth <= this.zoomed.depth) return null;
    const siblings = cursor.parent.children;
    const row = this.rows[cursor.depth] ?? [];
    const at = row.findIndex(({ frame, crowd }) => frame === cursor || crowd?.includes(cursor));
    const next = at < 0 ? null : row[at + step];
    return siblings[siblings.indexOf(cursor) + step] ?? next?.crowd?.[0] ?? next?.frame;
  }

  moveCursor(frame) {
    if (!frame) return;
    const { scrollTop, clientHeight } = this.scroller;
    const top = frame.depth * ROW_PX;
    this.cursor = frame;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, top + ROW_PX - clientHeight), top);
    this.describeCursor();
    this.paint();
  }

  onKey(event) {
    const { cursor, zoomed } = this;
    const action = {
      ArrowUp: () => this.moveCursor(cursor.parent),
      ArrowDown: () => this.moveCursor(zoomed.path[cursor.depth] ?? cursor.children[0]),
      ArrowLeft: () => this.moveCursor(this.beside(-1)),
      ArrowRight: () => this.moveCursor(this.beside(1)),
      Enter: () => this.zoomTo(cursor),
      Backspace: () => this.zoomTo(zoomed.parent),
      Home: () => this.zoomTo(this.root),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  describeShare(total) {
    const whole = formatShare(total, this.root.total);
    const isInZoom = this.zoomed !== this.root && total < this.zoomed.total;
    return ` · ${whole}${isInZoom ? ` of all, ${formatShare(total, this.zoomed.total)} of the zoom` : ""}`;
  }

  describe(frame) {
    const { profile, figures, view } = this.app;
    const func = profile.functions[frame.func];
    const line = (label, ...content) => [h("dt", null, label), h("dd", null, content)];
    const time = (amount) => [formatAmount(profile, amount), this.describeShare(amount)];
    const ofNode = (key) =>
      view.inverted || !isFunctionKind(func.kind) ? 0 : figures.nodes[key][frame.node];
    const holdsTasks = ofNode("total") !== ofNode("width");
    const title = holdsTasks ? "With tasks under it" : "Total";
    return [
      h("bdi.name", null, functionName(func)),
      h("bdi.place", null, functionPlace(func) || explainFrame(func)),
      h(
        "dl",
        null,
        line(view.inverted && frame.depth ? "In this path" : title, ...time(frame.total)),
        holdsTasks && line("Total", ...time(ofNode("total"))),
        ofNode("self") > 0 && line("Self", ...time(ofNode("self"))),
        ofNode("calls") > 0 && line("Calls", countOf(ofNode("calls"))),
        ofNode("resumes") > 0 && line("Resumes", countOf(ofNode("resumes"))),
      ),
    ];
  }

  describeCrowd({ crowd, total }) {
    return [
      h("span.name", null, `${counted(crowd.length, "frame")} too narrow to draw`),
      h("div", null, formatAmount(this.app.profile, total), this.describeShare(total)),
      h("span.place", null, "Zoom in, or search and press Enter."),
    ];
  }

  describeCursor() {
    const { profile, change } = this.app;
    const { func: index, total } = this.cursor;
    const func = profile.functions[index];
    const onclick = () => change({ func: index });
    fill(
      byId("flame-cursor"),
      h("bdi.name", null, functionName(func)),
      h("bdi.place", null, functionPlace(func)),
      h("span.figure", null, amountOf(profile, total), this.describeShare(total)),
      isFunctionKind(func.kind) &&
        h("button.link", { "data-key": "details", onclick }, "Callers and callees"),
    );
  }
}
