// The timeline's panel: its lanes, and choosing a range by dragging or typing.
import { byId, fill, freshContext, h, remembering } from "./dom.js";
import { AXIS_PX, LANE_PX, paintTimeline } from "./timeline_painter.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { swatch } from "./widgets.js";
import {
  counted,
  formatDuration,
  formatMoment,
  formatShare,
  functionName,
  threadName,
} from "./wording.js";

const MAX_LANE_COUNT = 8;
const GRIP_PX = 5;
const TOOLTIP_FRAME_COUNT = 6;
// Even a whole timeline lacks a little, such as stolen CPU time.
const NORMAL_SHORTFALL = 0.05;
const NS_PER_MS = 1e6;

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
    this.inputs = [byId("range-from"), byId("range-to")];
    this.drag = null;
    this.shortfall = describeShortfall(profile);
    this.repaint = remembering(() => this.paint());

    byId("timeline").hidden = false;
    this.track.addEventListener("pointerdown", (event) => this.onPress(event));
    this.track.addEventListener("pointermove", (event) => this.onMove(event));
    this.track.addEventListener("pointerup", (event) => this.onRelease(event));
    this.track.addEventListener("pointercancel", () => this.endDrag());
    this.track.addEventListener("pointerleave", hideTooltip);
    for (const input of this.inputs) input.onchange = () => this.onTyped();
    byId("zoom-to-range").onclick = () => change({ window: app.view.range });
    byId("zoom-out").onclick = () => change({ window: null });
  }

  get spanNs() {
    return this.app.view.window ?? [0, this.app.profile.segments.endNs];
  }

  render() {
    const { view, figures, palette, profile } = this.app;
    const key = `${view.threads}/${figures.filter.stateMask}/${view.window}`;
    this.repaint(key, palette, this.track.clientWidth, devicePixelRatio);
    this.showRange(view.range);
    this.inputs.forEach((input, end) => {
      input.value = view.range ? view.range[end] / NS_PER_MS : "";
      input.placeholder = end ? Number((profile.segments.endNs / NS_PER_MS).toPrecision(4)) : 0;
      input.setCustomValidity("");
    });
    byId("zoom-to-range").disabled = !view.range || `${view.range}` === `${view.window}`;
    byId("zoom-out").disabled = !view.window;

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
            : "Drag to choose a range.",
        profile.kind === "sampled" &&
          ` Between long waits, the order within ${formatDuration(1e9 / profile.sampleHz)} is not known.`,
      ),
    );
  }

  paint() {
    const { profile, figures, palette } = this.app;
    const { hasThread, stateMask } = figures.filter;
    const threads = profile.threadOrder.filter((thread) => hasThread[thread]);
    const ownCount = threads.length > MAX_LANE_COUNT ? MAX_LANE_COUNT - 1 : threads.length;
    const width = Math.max(this.track.clientWidth, 1);
    const isCutShort = profile.losses.some(({ cause }) => cause === "timeline_full");

    this.lanes = threads.slice(0, ownCount).map((thread) => [thread]);
    if (threads.length > ownCount) this.lanes.push(threads.slice(ownCount));
    fill(
      byId("timeline-labels"),
      this.lanes.map((lane) => h("bdi", { title: this.laneName(lane) }, this.laneName(lane))),
    );
    const height = AXIS_PX + this.lanes.length * LANE_PX;
    const context = freshContext(byId("timeline-canvas"), width, height);
    const scene = { profile, palette, stateMask, width, isCutShort };
    paintTimeline(context, this.lanes, this.spanNs, scene);
  }

  laneName(lane) {
    const { threads } = this.app.profile;
    return lane.length > 1 ? counted(lane.length, "more thread") : threadName(threads[lane[0]]);
  }

  showRange(range) {
    const [fromNs, toNs] = this.spanNs;
    const percent = (ns) => `${100 * Math.min(Math.max((ns - fromNs) / (toNs - fromNs), 0), 1)}%`;
    const selection = byId("timeline-selection");
    selection.hidden = !range;
    if (!range) return;
    selection.style.left = percent(range[0]);
    selection.style.right = `calc(100% - ${percent(range[1])})`;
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
    const isClick = Math.abs(event.clientX - this.drag.startX) < 3;
    this.app.change({ range: isClick ? null : this.draggedRange(event) });
    this.endDrag();
  }

  endDrag() {
    this.drag = null;
    this.showRange(this.app.view.range);
  }

  onTyped() {
    const { endNs } = this.app.profile.segments;
    const range = this.inputs.map(({ value }, end) =>
      value === "" ? end * endNs : Math.round(Number(value) * NS_PER_MS),
    );
    const isValid = range[0] < range[1] && range[0] < endNs && range[1] > 0;
    const problem = `Give a start before the end, within 0 to ${endNs / NS_PER_MS} ms.`;
    this.inputs[1].setCustomValidity(isValid ? "" : problem);
    if (!isValid) this.inputs[1].reportValidity();
    else this.app.change({ range: this.inputs.some(({ value }) => value) ? range : null });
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
