// Paints lanes of threads over time. Each column of pixels is shared out among the states in it.
import { remembering } from "./dom.js";
import { hasState } from "./filter.js";
import { formatMoment } from "./wording.js";

export const AXIS_PX = 20;
export const LANE_PX = 22;
const LANE_GAP_PX = 4;
const MIN_TICK_GAP_PX = 90;

// Returns, by lane, column and state, how many threads were in that state on average.
function sumColumns({ segments, states, everyThread }, lanes, laneOfThread, [fromNs, toNs], width) {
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

export function paintAxis(context, [fromNs, toNs], { palette, width }) {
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

// Returns, by lane and column, whether a stack there has a frame that the search found.
function findMatchColumns(
  { segments, tree },
  laneOfThread,
  laneCount,
  { isMatch },
  [fromNs, toNs],
  width,
) {
  const isUnderMatch = new Uint8Array(tree.count);
  for (let node = 1; node < tree.count; node++) {
    isUnderMatch[node] = isUnderMatch[tree.parent[node]] | isMatch[tree.func[node]];
  }
  const columns = Array.from({ length: laneCount }, () => new Uint8Array(width));
  const pxPerNs = width / (toNs - fromNs);
  for (let row = 0; row < segments.time.length; row++) {
    const lane = laneOfThread[segments.thread[row]];
    if (lane < 0 || !isUnderMatch[tree.nodeOfLineNode[segments.lineNode[row]]]) continue;
    const left = (segments.startNs[row] - fromNs) * pxPerNs;
    const right = Math.min(left + segments.time[row] * pxPerNs, width);
    for (let column = Math.max(Math.floor(left), 0); column < right; column++)
      columns[lane][column] = 1;
  }
  return columns;
}

// Each stays marked whatever range is chosen: along the axis, and around its thread's lane.
function paintIncidents(context, laneOfThread, [fromNs, toNs], { profile, palette, width }) {
  const pxOf = (ns) => Math.min(Math.max(((ns - fromNs) * width) / (toNs - fromNs), -2), width + 2);
  context.fillStyle = context.strokeStyle = palette("incident");
  context.lineWidth = 2;
  for (const incident of profile.incidents.filter((other) => other.fromNs < other.toNs)) {
    const left = pxOf(incident.fromNs);
    const length = Math.max(pxOf(incident.toNs) - left, 2);
    const lane = laneOfThread[incident.thread] ?? -1;
    context.fillRect(left, AXIS_PX - 5, length, 3);
    if (lane >= 0)
      context.strokeRect(left, AXIS_PX + lane * LANE_PX, length, LANE_PX - LANE_GAP_PX);
  }
}

// A search or another clock changes only the colours.
const laneCacheFor = remembering(() => ({}));

// A lane is a list of threads. scene: { profile, palette, found, stateMask, width, isCutShort }
export function paintTimeline(context, lanes, spanNs, scene) {
  const { profile, palette, found, width } = scene;
  const laneOfThread = new Int32Array(profile.everyThread.length).fill(-1);
  lanes.forEach((lane, index) => {
    for (const thread of lane) laneOfThread[thread] = index;
  });
  const matches =
    found && findMatchColumns(profile, laneOfThread, lanes.length, found, spanNs, width);
  paintAxis(context, spanNs, scene);
  const cache = laneCacheFor(
    `${lanes.map((lane) => lane.toSorted()).join("/")} ${spanNs} ${width}`,
  );
  cache.sums ??= sumColumns(profile, lanes, laneOfThread, spanNs, width);
  cache.sums.forEach((sums, index) => {
    const top = AXIS_PX + index * LANE_PX;
    context.fillStyle = palette("track");
    context.fillRect(0, top, width, LANE_PX - LANE_GAP_PX);
    paintLane(context, sums, top, scene);
    context.fillStyle = palette("found");
    matches?.[index].forEach((isFound, column) => {
      if (isFound) context.fillRect(column, top + LANE_PX - LANE_GAP_PX - 3, 1, 5);
    });
    if (!scene.isCutShort) return;
    const { threadEndNs } = profile.segments;
    const endNs = lanes[index].reduce((last, thread) => Math.max(last, threadEndNs[thread]), 0);
    const left = ((endNs - spanNs[0]) * width) / (spanNs[1] - spanNs[0]);
    if (left < width) paintHatching(context, Math.max(left, 0), top, scene);
  });
  paintIncidents(context, laneOfThread, spanNs, scene);
}
