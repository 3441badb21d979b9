// Which of a profile's time the view looks at.
import { BUSY_STATE_MASK, CPU_STATE_MASK, State } from "./profile.js";
import { scaleSamples } from "./scaling.js";
import { cutSegments } from "./segment_kinds.js";

const EVERY_STATE_MASK = -1;

export function clockMaskOf(clock) {
  return { cpu: CPU_STATE_MASK, busy: BUSY_STATE_MASK }[clock] ?? EVERY_STATE_MASK;
}

// As in a report, a range that is the whole capture is no range, and so changes no figure.
function partialRange({ wholeRangeNs }, range) {
  return range && (range[0] > 0 || range[1] < wholeRangeNs) ? range : null;
}

function chooseRows(profile, view, hasThread, range) {
  if (profile.scaling && (range || view.threads.length)) {
    return scaleSamples(profile, hasThread, range);
  }
  return range ? cutSegments(profile, range) : profile.samples;
}

export function makeFilter(profile, view) {
  const chosenMask = view.states.reduce((mask, state) => mask | (1 << state), 0);
  const exportedMask = profile.exported.stateMask || EVERY_STATE_MASK;
  const clockMask = clockMaskOf(view.clock);
  const hasThread = new Uint8Array(profile.everyThread.length).fill(view.threads.length ? 0 : 1);
  for (const thread of view.threads) hasThread[thread] = 1;
  const range = partialRange(profile, view.range);
  const hasEndpoint = new Uint8Array(profile.labelTexts.length).fill(view.endpoints.length ? 0 : 1);
  for (const endpoint of view.endpoints) hasEndpoint[endpoint] = 1;
  return {
    hasThread,
    hasEndpoint,
    isEveryEndpoint: !view.endpoints.length,
    isOnlyOwnCode: view.frames === "own",
    ranksByCpu: view.clock === "wall" && !chosenMask,
    isEveryThread: !view.threads.length,
    isEveryState: !chosenMask && exportedMask === EVERY_STATE_MASK,
    chosenStateMask: chosenMask || exportedMask,
    availableStateMask: exportedMask & clockMask,
    stateMask: (chosenMask || exportedMask) & clockMask,
    isOnlyGc: (chosenMask || exportedMask) === 1 << State.gc,
    range,
    rows: chooseRows(profile, view, hasThread, range),
  };
}

export function hasState(mask, state) {
  return ((mask >> state) & 1) === 1;
}

// Calls visit(row, time) for all time in the filter's range, whatever its thread, state and endpoint.
export function forEachRowInRange({ rows: { time } }, visit) {
  for (let row = 0; row < time.length; row++) if (time[row] > 0) visit(row, time[row]);
}

export function forEachRow(filter, visit) {
  const { hasThread, hasEndpoint, stateMask, rows } = filter;
  const { thread, endpoint, state, time } = rows;
  for (let row = 0; row < time.length; row++) {
    const isKept = time[row] > 0 && hasState(stateMask, state[row]);
    if (isKept && hasThread[thread[row]] && hasEndpoint[endpoint[row]]) visit(row, time[row]);
  }
}
