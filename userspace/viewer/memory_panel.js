// Each process's resident memory over time.
import { byId, fill, freshContext, h, remembering } from "./dom.js";
import { AXIS_PX, paintAxis } from "./timeline_painter.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { swatch } from "./widgets.js";
import { formatMoment, formatSize } from "./wording.js";

const MEMORY_HEIGHT_PX = 150;
const TREND_COLOURS = [1, 2, 3, 4, 5, 6].map((number) => `trend-${number}`);
// A limit further above the peak would flatten the lines.
const LIMIT_MAX_FACTOR = 3;

function describeTrend({ start, end, peak, limit, grows_steadily: growsSteadily }) {
  return [
    `${formatSize(start)} to ${formatSize(end)}, peak ${formatSize(peak)}`,
    limit && `limit ${formatSize(limit)}`,
    growsSteadily && "growing steadily",
  ]
    .filter(Boolean)
    .join(", ");
}

export class MemoryPanel {
  constructor(app) {
    const { trends, durationNs, allocations } = app.profile;
    this.app = app;
    this.canvas = byId("memory-canvas");
    this.endNs = trends.reduce((last, { atNs }) => Math.max(last, atNs.at(-1)), durationNs || 1);
    this.repaint = remembering(() => this.paint());
    this.canvas.addEventListener("pointermove", (event) => this.onHover(event));
    this.canvas.addEventListener("pointerleave", hideTooltip);
    byId("memory").hidden = false;
    byId("memory-remark").textContent = allocations
      ? "for the code that allocated it, choose Live, Peak or Allocated at the top"
      : "for the code that allocates it, record with --memory";
  }

  render() {
    const { view, palette } = this.app;
    this.repaint(`${view.threads}`, palette, byId("memory-legend").clientWidth, devicePixelRatio);
  }

  paint() {
    const { profile, figures, palette } = this.app;
    const isChosen = ({ process }) =>
      profile.processGroups[process].threads.some((thread) => figures.filter.hasThread[thread]);
    const chosen = profile.trends.filter(isChosen);
    const trends = chosen.slice(0, TREND_COLOURS.length);
    const peak = Math.max(1, ...trends.map(({ memory }) => memory.peak));
    const limits = trends
      .map(({ memory }) => memory.limit)
      .filter((limit) => limit && limit < peak * LIMIT_MAX_FACTOR);
    const top = Math.max(peak, ...limits);
    const width = Math.max(byId("memory-legend").clientWidth, 1);
    const context = freshContext(this.canvas, width, MEMORY_HEIGHT_PX);
    const heightOf = (bytes) =>
      MEMORY_HEIGHT_PX - 1 - (bytes / top) * (MEMORY_HEIGHT_PX - AXIS_PX - 16);
    const rule = (bytes, colour, label) => {
      context.fillStyle = palette(colour);
      context.fillRect(0, heightOf(bytes), width, 1);
      context.fillStyle = palette("muted");
      context.fillText(label, 4, heightOf(bytes) - 3);
    };

    this.trends = trends;
    paintAxis(context, [0, this.endNs], { palette, width });
    for (const bytes of [0, peak / 2, peak]) rule(bytes, "edge", formatSize(bytes));
    for (const limit of new Set(limits)) rule(limit, "gc", `limit ${formatSize(limit)}`);
    context.lineWidth = 2;
    trends.forEach(({ atNs, bytes }, rank) => {
      context.beginPath();
      atNs.forEach((ns, at) => {
        context.lineTo((ns / this.endNs) * width, heightOf(bytes[at]));
      });
      context.strokeStyle = palette(TREND_COLOURS[rank]);
      context.stroke();
    });
    fill(
      byId("memory-legend"),
      trends.map((trend, rank) => this.line(trend, rank, describeTrend(trend.memory))),
      chosen.length > trends.length &&
        h(
          "p.remark",
          null,
          `These are the largest of ${chosen.length}. Choose a process for its own.`,
        ),
    );
  }

  line({ process }, rank, text) {
    const { name, place } = this.app.profile.processGroups[process];
    const colour = swatch(TREND_COLOURS[rank]);
    return h(
      "div.trend",
      null,
      h("span.figure", null, colour, `${name}: ${text}`),
      h("bdi.place", null, place),
    );
  }

  onHover(event) {
    const nsPerPx = this.endNs / this.canvas.clientWidth;
    const ns = event.offsetX * nsPerPx;
    showTooltip(
      event,
      h("span.place", null, formatMoment(ns, nsPerPx)),
      this.trends.map((trend, rank) => {
        const at = trend.atNs.findLastIndex((atNs) => atNs <= ns);
        const isAlive = at >= 0 && ns <= trend.atNs.at(-1);
        return isAlive && this.line(trend, rank, formatSize(trend.bytes[at]));
      }),
    );
  }
}
