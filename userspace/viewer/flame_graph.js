// The flame graph's panel: zooming, the pointer, the keyboard, and the line of details.
import { byId, fill, freshContext, h, remembering } from "./dom.js";
import { isFunctionKind } from "./figures.js";
import { layOutFlames, paintFlames, ROW_PX } from "./flame_painter.js";
import { invertFlameTree, leavesUnder, newFlameTree } from "./flame_tree.js";
import { shownNodes } from "./folding.js";
import { FRAME_COLOURS, frameColour, painterOfKinds } from "./palette.js";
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

const STEPPED_MATCH_COUNT = 200;
// Of the window, for the titles and the first rows of the table under the graph.
const TABLE_IN_SIGHT_PX = 210;

export class FlameGraph {
  constructor(app) {
    const { profile, change } = app;
    this.app = app;
    this.scroller = byId("flame-scroller");
    this.canvas = byId("flame-canvas");
    this.treeFor = remembering((figures, isHidden) => newFlameTree(profile, figures, isHidden));
    this.invertedFor = remembering(invertFlameTree);
    this.paintOf = painterOfKinds(profile);
    // Under a long verdict the table is out of sight anyway.
    this.roomFor = remembering(() => {
      const topPx = this.scroller.getBoundingClientRect().top + scrollY;
      const roomPx = innerHeight - topPx - TABLE_IN_SIGHT_PX;
      return roomPx < ROW_PX ? innerHeight / 2 : roomPx;
    });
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
    byId("reset-zoom").onclick = () => change({ zoom: [], invertedZoom: [] });
    fill(
      byId("flame-legend"),
      this.legend().map(([colour, label]) => h("span", null, swatch(colour), label)),
    );
  }

  legend() {
    const { profile } = this.app;
    const used = new Set(profile.functions.map((func) => frameColour(profile, func)));
    return Object.entries(FRAME_COLOURS).filter(([colour]) => used.has(colour));
  }

  // Inverted, the graph has the stacks of the `focus`, which is the frame that was zoomed to.
  render() {
    const { profile, figures, view, isHidden } = this.app;
    const lastZoomed = this.zoomed;
    const whole = this.treeFor(figures, isHidden);
    this.focus = whole.descend(view.zoom);
    this.root = view.inverted ? this.invertedFor(this.focus) : whole;
    this.zoomed = view.inverted ? this.root.descend(view.invertedZoom) : this.focus;
    const width = this.scroller.clientWidth;
    const wholeRows = this.wholeRowsFor(this.root, this.root, width);
    this.rows = this.zoomed === this.root ? wholeRows : this.rowsFor(this.root, this.zoomed, width);
    // Zooming in never shrinks it, which would pull the table up under the pointer.
    const rowCount = Math.max(this.rows.length, wholeRows.length);
    this.scroller.style.setProperty(
      "--room",
      `${this.roomFor(innerWidth, innerHeight, profile.countsBytes)}px`,
    );
    this.scroller.style.setProperty("--full-height", `${rowCount * ROW_PX}px`);

    byId("top-down").setAttribute("aria-pressed", !view.inverted);
    byId("inverted").setAttribute("aria-pressed", view.inverted);
    byId("reset-zoom").disabled = this.zoomed === this.root && this.focus === whole;
    fill(
      byId("flame-tags"),
      estimateTag(profile, "functions"),
      view.inverted &&
        this.focus !== whole &&
        h("bdi.remark", null, ` under ${functionName(profile.functions[this.focus.func])}`),
    );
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
      paintOf: this.paintOf,
      outlined: (frame) => frame === cursor || frame === this.hovered || frame.func === view.func,
      scrollTop,
      height,
    });
  }

  // From the leaf up.
  functionsOf(leaf) {
    const { profile, isHidden } = this.app;
    return shownNodes(profile.tree, isHidden, leaf).map((node) => profile.tree.func[node]);
  }

  // A zoom in the inverted graph becomes one to that function in its widest stack.
  invert(inverted) {
    const { view, change } = this.app;
    if (inverted === view.inverted) return;
    const isZoomed = view.inverted && this.zoomed !== this.root;
    const zoom = isZoomed ? this.functionsOf(this.zoomed.heaviestNode).reverse() : view.zoom;
    change({ inverted, zoom, invertedZoom: [] });
  }

  zoomTo(frame) {
    const field = this.app.view.inverted ? "invertedZoom" : "zoom";
    if (frame) this.app.change({ [field]: frame.path.map(({ func }) => func) });
  }

  // The paths to what the search found, widest first. Inverted, each goes from a leaf to a match.
  findMatches() {
    const { profile, figures, found, view } = this.app;
    const { width, own } = figures.nodes;
    const widest = (nodes, column) =>
      nodes.toSorted((a, b) => column[b] - column[a]).slice(0, STEPPED_MATCH_COUNT);
    const toMatch = (funcs) => funcs.slice(0, funcs.findIndex((func) => found.isMatch[func]) + 1);
    const paths = view.inverted
      ? widest(leavesUnder(profile.tree, figures.nodes, found.nodes), own).map((leaf) =>
          toMatch(this.functionsOf(leaf)),
        )
      : widest(found.nodes, width).map((node) => this.functionsOf(node).reverse());
    return [...new Set(paths.map(String))];
  }

  zoomToMatch(step) {
    const { found, view, change } = this.app;
    const matches = found ? this.findMatches() : [];
    const at = matches.indexOf(`${this.zoomed.path.map(({ func }) => func)}`);
    const match = matches.at(at < 0 ? Math.min(step, 0) : (at + step) % matches.length);
    const funcs = match?.split(",").map(Number);
    if (funcs) change(view.inverted ? { zoom: [], invertedZoom: funcs } : { zoom: funcs });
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
      view.inverted || !isFunctionKind(func.kind) ? 0 : frame.sum({ width: figures.nodes[key] });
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

  describeBriefly({ func, total }) {
    const { profile, change } = this.app;
    const onclick = () => change({ func });
    return [
      h("span.figure", null, amountOf(profile, total), this.describeShare(total)),
      isFunctionKind(profile.functions[func].kind) &&
        h("button.link", { "data-key": "details", onclick }, "Callers and callees"),
    ];
  }

  describeCursor() {
    const func = this.app.profile.functions[this.cursor.func];
    fill(
      byId("flame-cursor"),
      h("bdi.name", null, functionName(func)),
      h("bdi.place", null, functionPlace(func)),
      this.describeBriefly(this.cursor),
    );
  }
}
