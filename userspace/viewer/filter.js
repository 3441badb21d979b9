// Which of a profile's time the view looks at.
import { CPU_STATE_MASK, State } from "./profile.js";
import { scaleSamples } from "./scaling.js";

const EVERY_STATE_MASK = -1;

// As in a report, a range that is the whole capture is no range, and so changes no figure.
function partialRange({ wholeRangeNs }, range) {
  return range && (range[0] > 0 || range[1] < wholeRangeNs) ? range : null;
}

function chooseRows(profile, view, hasThread, range) {
  if (profile.scaling && (range || view.threads.length)) {
    return scaleSamples(profile, hasThread, range);
  }
  return range ? profile.segments : profile.samples;
}

export function makeFilter(profile, view) {
  const chosenMask = view.states.reduce((mask, state) => mask | (1 << state), 0);
  const exportedMask = profile.exported.stateMask || EVERY_STATE_MASK;
  const clockMask = view.clock === "cpu" ? CPU_STATE_MASK : EVERY_STATE_MASK;
  const hasThread = new Uint8Array(profile.everyThread.length).fill(view.threads.length ? 0 : 1);
  for (const thread of view.threads) hasThread[thread] = 1;
  const range = partialRange(profile, view.range);
  return {
    hasThread,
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

// Calls visit(row, time) for all time in the filter's range, whatever its thread and state.
export function forEachRowInRange({ rows, range }, visit) {
  const { time, startNs } = rows;
  const [fromNs, toNs] = range ?? [0, 0];
  for (let row = 0; row < time.length; row++) {
    const kept = startNs
      ? Math.min(startNs[row] + time[row], toNs) - Math.max(startNs[row], fromNs)
      : time[row];
    if (kept > 0) visit(row, kept);
  }
}

export function forEachRow(filter, visit) {
  const { hasThread, stateMask, rows } = filter;
  forEachRowInRange(filter, (row, time) => {
    if (hasThread[rows.thread[row]] && hasState(stateMask, rows.state[row])) visit(row, time);
  });
}
