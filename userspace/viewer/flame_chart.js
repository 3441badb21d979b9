// One thread's stacks against time, under the timeline's lanes.
import { byId, fill, freshContext, h, remembering } from "./dom.js";
import { paintFlames, ROW_PX } from "./flame_painter.js";
import { painterOfKinds } from "./palette.js";
import { ThreadTrack } from "./thread_track.js";
import { windowAround } from "./time_window.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import {
  formatDuration,
  formatMoment,
  functionName,
  functionPlace,
  threadTitle,
} from "./wording.js";

export const CLICK_MAX_PX = 3;
const KEY_PAN_SHARE = 0.2;

export class FlameChart {
  constructor(app, timeline) {
    this.app = app;
    this.timeline = timeline;
    this.scroller = byId("chart-scroller");
    this.canvas = byId("chart-canvas");
    this.paintOf = painterOfKinds(app.profile);
    this.trackFor = remembering((thread) => new ThreadTrack(app.profile, thread));
    this.rowsFor = remembering((track, fromNs, toNs, ...rest) =>
      track.layOut([fromNs, toNs], ...rest),
    );
    this.repaint = remembering(() => this.paint());
    this.drag = null;

    this.scroller.addEventListener("scroll", () => this.paint());
    this.scroller.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("pointerdown", (event) => this.onPress(event));
    this.canvas.addEventListener("pointermove", (event) => this.onMove(event));
    this.canvas.addEventListener("pointerup", (event) => this.onRelease(event));
    this.canvas.addEventListener("pointercancel", () => {
      this.drag = null;
    });
    this.canvas.addEventListener("pointerleave", hideTooltip);
    this.canvas.addEventListener("dblclick", (event) => {
      const span = this.spanAt(event);
      if (span) app.change({ range: span, ...windowAround(...span) });
    });
  }

  render(thread) {
    const { profile, isHidden, found, palette, view } = this.app;
    this.width = this.timeline.track.clientWidth;
    this.track = this.trackFor(thread);
    this.rows = this.rowsFor(this.track, ...this.timeline.spanNs, this.width, isHidden);
    byId("chart-extent").style.height = `${this.rows.length * ROW_PX}px`;
    fill(
      byId("chart-label"),
      profile.kind === "traced" ? "Calls of " : "Stacks of ",
      h("bdi", null, threadTitle(profile, profile.threads[thread])),
    );
    this.repaint(this.rows, found, palette, view.func, devicePixelRatio);
  }

  paint() {
    const { profile, palette, found, view } = this.app;
    const { clientHeight, scrollTop } = this.scroller;
    const height = Math.min(clientHeight, this.rows.length * ROW_PX);
    paintFlames(freshContext(this.canvas, this.width, height), this.rows, {
      profile,
      palette,
      found,
      paintOf: this.paintOf,
      outlined: ({ func }) => func === view.func,
      scrollTop,
      height,
    });
  }

  frameAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_PX)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.frame;
  }

  spanAt(event) {
    const frame = this.frameAt(event);
    return frame ? this.track.spanOf(frame) : null;
  }

  onPress(event) {
    if (event.button !== 0) return;
    this.drag = { lastX: event.clientX, hasMoved: false };
    this.canvas.setPointerCapture(event.pointerId);
  }

  onMove(event) {
    const { drag, timeline } = this;
    if (!drag) return this.describe(event);
    const movedPx = event.clientX - drag.lastX;
    if (!drag.hasMoved && Math.abs(movedPx) < CLICK_MAX_PX) return;
    this.drag = { lastX: event.clientX, hasMoved: true };
    timeline.move({ shiftNs: -movedPx * timeline.nsPerPx });
  }

  onRelease(event) {
    if (this.drag && !this.drag.hasMoved) this.app.change({ range: this.spanAt(event) });
    this.drag = null;
  }

  onKey(event) {
    const [fromNs, toNs] = this.timeline.spanNs;
    const shiftNs = (toNs - fromNs) * KEY_PAN_SHARE;
    const move = {
      "+": { factor: 0.5 },
      "=": { factor: 0.5 },
      "-": { factor: 2 },
      ArrowLeft: { shiftNs: -shiftNs },
      ArrowRight: { shiftNs },
    }[event.key];
    if (!move || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.timeline.move(move);
  }

  describe(event) {
    const { profile } = this.app;
    const frame = this.frameAt(event);
    if (!frame) return hideTooltip();
    const func = profile.functions[frame.func];
    const [fromNs, toNs] = this.track.spanOf(frame);
    const hedge = profile.kind === "traced" ? "" : "about ";
    showTooltip(
      event,
      h("bdi.name", null, functionName(func)),
      h("bdi.place", null, functionPlace(func)),
      `${hedge}${formatDuration(toNs - fromNs)}, from ${formatMoment(fromNs, this.timeline.nsPerPx)}`,
    );
  }
}
