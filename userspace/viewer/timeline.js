// The timeline's panel: its lanes, zooming and panning, and choosing a range.
import { byId, fill, freshContext, h, remembering } from "./dom.js";
import { CLICK_MAX_PX, FlameChart } from "./flame_chart.js";
import { rankByStates } from "./groups.js";
import { RangeFields } from "./range_fields.js";
import { movedWindow } from "./time_window.js";
import { AXIS_PX, LANE_PX, paintTimeline } from "./timeline_painter.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { swatch } from "./widgets.js";
import {
  counted,
  formatDuration,
  formatMoment,
  formatShare,
  functionName,
  threadTitle,
} from "./wording.js";

const MAX_LANE_COUNT = 8;
const GRIP_PX = 5;
const TOOLTIP_FRAME_COUNT = 6;
// Even a whole timeline lacks a little, such as stolen CPU time.
const NORMAL_SHORTFALL = 0.05;
const WHEEL_PX_PER_DOUBLING = 200;

function describeShortfall({ losses, samples, segments, hasPauses, kind, scaling }) {
  const lost = losses.find(({ cause }) => cause === "timeline_full");
  // An account's segments are all there, even those that are not drawn.
  const times = scaling
    ? samples.rawTime.filter((_, row) => samples.account[row] || samples.lineNode[row])
    : samples.time;
  const [held, whole] = [segments.time, times].map((column) => column.reduce((a, b) => a + b, 0));
  if (lost) {
    return `The timeline was cut short, and lacks ${counted(lost.count, "segment")}. A range has none of the time in the hatched parts. Raise ${kind === "traced" ? "--max-timeline" : "--history-size"}.`;
  }
  if (hasPauses) return "Tracing was paused in the gaps. A range has none of that time.";
  return held < whole * (1 - NORMAL_SHORTFALL)
    ? `The timeline has only ${formatShare(held, whole)} of the capture's time. A range has none of the rest.`
    : "";
}

export class Timeline {
  constructor(app) {
    const { profile, change } = app;
    this.app = app;
    this.track = byId("timeline-track");
    this.fields = new RangeFields(app);
    this.chart = new FlameChart(app, this);
    this.lanesFor = remembering(() => this.chooseLanes());
    this.drag = null;
    this.shortfall = describeShortfall(profile);
    this.repaint = remembering(() => this.paint());

    byId("timeline").hidden = false;
    this.track.addEventListener("pointerdown", (event) => this.onPress(event));
    this.track.addEventListener("pointermove", (event) => this.onMove(event));
    this.track.addEventListener("pointerup", (event) => this.onRelease(event));
    this.track.addEventListener("pointercancel", () => this.endDrag());
    this.track.addEventListener("pointerleave", hideTooltip);
    byId("timeline-lanes").addEventListener("wheel", (event) => this.onWheel(event), {
      passive: false,
    });
    byId("zoom-in").onclick = () => this.move({ factor: 0.5 });
    byId("zoom-back").onclick = () => this.move({ factor: 2 });
    byId("zoom-to-range").onclick = () => change({ window: app.view.range });
    byId("zoom-out").onclick = () => change({ window: null });
  }

  get spanNs() {
    return this.app.view.window ?? [0, this.app.profile.segments.endNs];
  }

  // Small steps would fill the history, so Back undoes them all at once.
  move(how) {
    const { profile, view, change } = this.app;
    const window = movedWindow(this.spanNs, profile.segments.endNs, how);
    change({ window }, { amends: Boolean(view.window) });
  }

  // The plain wheel still scrolls the page. A pinch comes as the wheel with Ctrl.
  onWheel(event) {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    this.move(
      zooms
        ? { factor: 2 ** (event.deltaY / WHEEL_PX_PER_DOUBLING), atNs: this.momentAt(event) }
        : { shiftNs: event.deltaX * this.nsPerPx },
    );
  }

  // They are ranked by the whole capture, so that no range moves a lane from under the pointer.
  // The charted thread and those of incidents always have one of their own.
  chooseLanes() {
    const { profile, figures, view } = this.app;
    const { hasThread } = figures.filter;
    const ranked = rankByStates(profile.wholeStates, figures.filter).filter((at) => hasThread[at]);
    const culprits = profile.incidents.map(({ thread }) => thread).filter((at) => hasThread[at]);
    const pinned = new Set([view.chart, ...culprits].filter((thread) => hasThread[thread]));
    const ownCount = ranked.length > MAX_LANE_COUNT ? MAX_LANE_COUNT - 1 : ranked.length;
    const own = new Set([...new Set([...pinned, ...ranked])].slice(0, ownCount));
    const rest = ranked.filter((thread) => !own.has(thread));
    const first = [...new Set([...culprits, ...ranked])].filter((thread) => own.has(thread));
    return {
      lanes: [...first.map((thread) => [thread]), ...(rest.length ? [rest] : [])],
      charted: [...pinned, ...ranked, 0][0],
    };
  }

  render() {
    const { view, figures, palette, profile, found } = this.app;
    const choice = this.lanesFor(`${view.threads}`, figures.filter.stateMask, view.chart);
    Object.assign(this, choice);
    this.repaint(
      choice,
      `${view.window}`,
      found && view.search,
      palette,
      this.track.clientWidth,
      devicePixelRatio,
    );
    this.chart.render(this.charted);
    this.showRange(view.range);
    this.fields.render();
    byId("zoom-to-range").disabled = !view.range || `${view.range}` === `${view.window}`;
    byId("zoom-out").disabled = byId("zoom-back").disabled = !view.window;

    const overhead = profile.kind === "traced" && "with tracing overhead still in the functions";
    fill(
      byId("timeline-remarks"),
      this.shortfall && h("p.warning", null, this.shortfall),
      h(
        "p.remark",
        null,
        figures.filter.range
          ? `${["A range has only the time in the lanes, as it was on the clock", overhead].filter(Boolean).join(", ")}.`
          : view.range
            ? "This range is the whole capture."
            : "Drag across the lanes, or click in the chart, to choose a range.",
        profile.kind === "sampled" &&
          ` Between long waits, the order within ${formatDuration(1e9 / profile.sampleHz)} is not known.`,
      ),
    );
  }

  paint() {
    const { profile, figures, palette, found } = this.app;
    const { stateMask } = figures.filter;
    const width = Math.max(this.track.clientWidth, 1);
    const isCutShort = profile.losses.some(({ cause }) => cause === "timeline_full");
    const height = AXIS_PX + this.lanes.length * LANE_PX;
    const context = freshContext(byId("timeline-canvas"), width, height);
    const scene = { profile, palette, found, stateMask, width, isCutShort };

    fill(
      byId("timeline-labels"),
      this.lanes.map((lane) => this.label(lane)),
    );
    paintTimeline(context, this.lanes, this.spanNs, scene);
  }

  label(lane) {
    const { profile, change } = this.app;
    if (lane.length > 1) return h("bdi", null, counted(lane.length, "more thread"));
    const [chart] = lane;
    const text = threadTitle(profile, profile.threads[chart]);
    return h(
      "button",
      {
        "data-key": `lane-${chart}`,
        "aria-pressed": chart === this.charted,
        title: `${text}\nClick for its flame chart`,
        onclick: () => change({ chart }),
      },
      h("bdi", null, text),
    );
  }

  showRange(range) {
    const [fromNs, toNs] = this.spanNs;
    const percent = (ns) => `${100 * Math.min(Math.max((ns - fromNs) / (toNs - fromNs), 0), 1)}%`;
    for (const selection of [byId("timeline-selection"), byId("chart-selection")]) {
      selection.hidden = !range;
      if (!range) continue;
      selection.style.left = percent(range[0]);
      selection.style.right = `calc(100% - ${percent(range[1])})`;
    }
  }

  get nsPerPx() {
    return (this.spanNs[1] - this.spanNs[0]) / this.track.clientWidth;
  }

  momentAt({ clientX }) {
    const [fromNs, toNs] = this.spanNs;
    const x = clientX - this.track.getBoundingClientRect().left;
    // Finer digits than a pixel's would only clutter the fields and the address.
    const stepNs = 10 ** Math.floor(Math.log10(Math.max(this.nsPerPx, 1)));
    const ns = Math.round((fromNs + x * this.nsPerPx) / stepNs) * stepNs;
    return Math.min(Math.max(ns, fromNs), toNs);
  }

  // Which end of the range the pointer is on, or -1.
  gripAt(ns) {
    const ends = this.app.view.range ?? [];
    return ends.findIndex((endNs) => Math.abs(endNs - ns) <= GRIP_PX * this.nsPerPx);
  }

  onPress(event) {
    if (event.button !== 0) return;
    const ns = this.momentAt(event);
    const grip = this.gripAt(ns);
    this.drag = { anchorNs: grip < 0 ? ns : this.app.view.range[1 - grip], startX: event.clientX };
    this.track.setPointerCapture(event.pointerId);
  }

  draggedRange(event) {
    return [this.drag.anchorNs, this.momentAt(event)].sort((a, b) => a - b);
  }

  onMove(event) {
    const ns = this.momentAt(event);
    if (this.drag) {
      const range = this.draggedRange(event);
      this.showRange(range);
      showTooltip(event, formatDuration(range[1] - range[0]));
      return;
    }
    const y = event.clientY - this.track.getBoundingClientRect().top;
    const lane = this.lanes[Math.floor((y - AXIS_PX) / LANE_PX)];
    this.track.style.cursor = this.gripAt(ns) < 0 ? "" : "ew-resize";
    showTooltip(
      event,
      h("span.place", null, formatMoment(ns, this.nsPerPx)),
      lane?.length === 1 && this.describeMoment(lane[0], ns),
    );
  }

  // A click clears the range.
  onRelease(event) {
    if (!this.drag) return;
    const isClick = Math.abs(event.clientX - this.drag.startX) < CLICK_MAX_PX;
    this.app.change({ range: isClick ? null : this.draggedRange(event) });
    this.endDrag();
  }

  endDrag() {
    this.drag = null;
    this.showRange(this.app.view.range);
  }

  describeMoment(thread, ns) {
    const { segments, tree, states, functions } = this.app.profile;
    const row = segments.startNs.findIndex(
      (startNs, at) =>
        segments.thread[at] === thread &&
        segments.lineNode[at] > 0 &&
        startNs <= ns &&
        ns < startNs + segments.time[at],
    );
    if (row < 0) return null;
    const { key, label } = states[segments.state[row]];
    const names = [];
    let node = tree.nodeOfLineNode[segments.lineNode[row]];
    for (; node && names.length < TOOLTIP_FRAME_COUNT; node = tree.parent[node]) {
      names.push(h("bdi.caller", null, functionName(functions[tree.func[node]])));
    }
    const heading = `${label} for ${formatDuration(segments.time[row])}`;
    return [h("span.name", null, swatch(key), heading), names, node > 0 && "…"];
  }
}
