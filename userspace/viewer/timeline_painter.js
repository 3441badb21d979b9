// Paints lanes of threads over time. Each column of pixels is shared out among the states in it.
import { hasState } from "./filter.js";
import { formatMoment } from "./wording.js";

export const AXIS_PX = 20;
export const LANE_PX = 22;
const LANE_GAP_PX = 4;
const MIN_TICK_GAP_PX = 90;

// Returns, by lane, column and state, how many threads were in that state on average.
function sumColumns({ segments, states, everyThread }, lanes, [fromNs, toNs], width) {
  const laneOfThread = new Int32Array(everyThread.length).fill(-1);
  lanes.forEach((lane, index) => {
    for (const thread of lane) laneOfThread[thread] = index;
  });
  const sums = lanes.map(() => new Float64Array(width * states.length));
  // Segments may overlap, but a thread is in one state at a time.
  const paintedUntil = new Float64Array(everyThread.length);
  const pxPerNs = width / (toNs - fromNs);
  for (let row = 0; row < segments.time.length; row++) {
    const lane = laneOfThread[segments.thread[row]];
    if (lane < 0 || !segments.lineNode[row]) continue;
    const start = (segments.startNs[row] - fromNs) * pxPerNs;
    const left = Math.max(start, paintedUntil[segments.thread[row]]);
    const right = Math.min(start + segments.time[row] * pxPerNs, width);
    if (right <= left) continue;
    paintedUntil[segments.thread[row]] = right;
    for (let column = Math.floor(left); column < right; column++) {
      const covered = Math.min(right, column + 1) - Math.max(left, column);
      sums[lane][column * states.length + segments.state[row]] += covered;
    }
  }
  return sums;
}

function paintLane(context, sums, top, { profile, palette, stateMask, width }) {
  const stateCount = profile.states.length;
  const height = LANE_PX - LANE_GAP_PX;
  const stacked = new Float64Array(width);
  sums.forEach((share, at) => {
    stacked[Math.floor(at / stateCount)] += share;
  });
  const pxPerThread = height / Math.max(1, ...stacked);

  stacked.fill(0);
  profile.states.forEach(({ key }, state) => {
    context.fillStyle = palette(key);
    context.globalAlpha = hasState(stateMask, state) ? 1 : 0.18;
    for (let column = 0; column < width; column++) {
      const part = sums[column * stateCount + state] * pxPerThread;
      stacked[column] += part;
      if (part) context.fillRect(column, top + height - stacked[column], 1, part);
    }
  });
  context.globalAlpha = 1;
}

function paintHatching(context, left, top, { palette, width }) {
  const height = LANE_PX - LANE_GAP_PX;
  context.save();
  context.beginPath();
  context.rect(left, top, width - left, height);
  context.clip();
  context.beginPath();
  for (let x = left - height; x < width; x += 7) {
    context.moveTo(x, top + height);
    context.lineTo(x + height, top);
  }
  context.strokeStyle = palette("warning-edge");
  context.stroke();
  context.restore();
}

function paintAxis(context, [fromNs, toNs], { palette, width }) {
  const leastNs = Math.max(((toNs - fromNs) * MIN_TICK_GAP_PX) / width, 1);
  const magnitude = 10 ** Math.floor(Math.log10(leastNs));
  const stepNs = [1, 2, 5, 10].map((factor) => factor * magnitude).find((ns) => ns >= leastNs);
  context.font = `11px ${getComputedStyle(context.canvas).fontFamily}`;
  context.fillStyle = palette("muted");
  for (let ns = Math.ceil(fromNs / stepNs) * stepNs; ns < toNs; ns += stepNs) {
    const x = Math.round(((ns - fromNs) * width) / (toNs - fromNs));
    const label = formatMoment(ns, stepNs);
    context.fillRect(x, 4, 1, AXIS_PX - 6);
    if (x + 4 + context.measureText(label).width < width) context.fillText(label, x + 4, 13);
  }
}

// A lane is a list of threads. scene: { profile, palette, stateMask, width, isCutShort }
export function paintTimeline(context, lanes, spanNs, scene) {
  const { profile, palette, width } = scene;
  paintAxis(context, spanNs, scene);
  sumColumns(profile, lanes, spanNs, width).forEach((sums, index) => {
    const top = AXIS_PX + index * LANE_PX;
    context.fillStyle = palette("track");
    context.fillRect(0, top, width, LANE_PX - LANE_GAP_PX);
    paintLane(context, sums, top, scene);
    if (!scene.isCutShort) return;
    const { threadEndNs } = profile.segments;
    const endNs = lanes[index].reduce((last, thread) => Math.max(last, threadEndNs[thread]), 0);
    const left = ((endNs - spanNs[0]) * width) / (spanNs[1] - spanNs[0]);
    if (left < width) paintHatching(context, Math.max(left, 0), top, scene);
  });
}
