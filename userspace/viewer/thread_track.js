// One thread's segments, read as calls. A call lasts while the stack stays under its node.
import { State } from "./profile.js";

// A trace's timeline has no stolen time, and a call goes on through such a gap.
const CALL_GAP_MAX_NS = 1e8;

// Any gap may hide the end of one call and the start of the next, once something was left out.
function longestGapNs({ hasPauses, exported }) {
  return hasPauses || exported.isFilteredByStack || exported.stateMask ? 0 : CALL_GAP_MAX_NS;
}

export class ThreadTrack {
  // In a recording, a segment with no length is only a sample's weight.
  constructor(profile, thread) {
    const { segments, tree, kind } = profile;
    const rows = [];
    for (let row = 0; row < segments.thread.length; row++) {
      if (segments.thread[row] === thread && (segments.time[row] || kind === "traced"))
        rows.push(row);
    }
    this.profile = profile;
    this.gapMaxNs = longestGapNs(profile);
    this.count = rows.length;
    [this.startNs, this.endNs] = [0, 0].map(() => new Float64Array(rows.length));
    [this.node, this.state] = [0, 0].map(() => new Int32Array(rows.length));
    rows.forEach((row, at) => {
      // Segments may overlap, but a thread is in one state at a time.
      this.startNs[at] = Math.max(segments.startNs[row], at && this.endNs[at - 1]);
      this.endNs[at] = Math.max(segments.startNs[row] + segments.time[row], this.startNs[at]);
      this.node[at] = tree.nodeOfLineNode[segments.lineNode[row]];
      this.state[at] = segments.state[row];
    });
  }

  // The first segment that ends after that moment.
  indexAt(ns) {
    let [low, high] = [0, this.count];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.endNs[middle] > ns) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  followsGap(at) {
    return at > 0 && this.startNs[at] - this.endNs[at - 1] > this.gapMaxNs;
  }

  // The start and the end of a box's call or wait.
  spanOf({ node, state, at }) {
    const { end } = this.profile.tree;
    const isPart = (other) =>
      state
        ? this.node[other] === node && this.state[other] === state
        : this.node[other] >= node && this.node[other] < end[node];
    let [first, last] = [at, at];
    while (isPart(first - 1) && !this.followsGap(first)) first--;
    while (isPart(last + 1) && !this.followsGap(last + 1)) last++;
    return [this.startNs[first], this.endNs[last]];
  }

  // Returns rows of boxes for flame_painter.js. Of the segments in one pixel only the last is drawn,
  // but the others still end their calls: many brief calls must not pass for one long one.
  layOut([fromNs, toNs], width, isHidden) {
    const { tree, firstWaitFunction } = this.profile;
    const pxOf = (ns) => Math.min(Math.max(((ns - fromNs) * width) / (toNs - fromNs), 0), width);
    const [rows, open] = [[], []];
    const holds = ({ node, state }, low, high) => !state && node <= low && high < tree.end[node];
    const close = (low, high, x) => {
      while (open.length && !holds(open.at(-1).frame, low, high)) {
        const box = open.pop();
        box.width = x - box.x;
      }
    };
    const add = (frame, x) => {
      open.push({ frame, x });
      rows[open.length - 1] ??= [];
      rows[open.length - 1].push(open.at(-1));
    };
    const first = this.indexAt(fromNs);
    let [low, high, drawnPx] = [tree.count, 0, 0];

    for (let at = first; at < this.count && this.startNs[at] < toNs; at++) {
      const node = this.node[at];
      if (at === first || this.followsGap(at)) {
        close(0, 0, drawnPx);
        drawnPx = pxOf(this.startNs[at]);
      }
      // Nodes are numbered depth first, so a call that holds these two holds all between them.
      if (node < low) low = node;
      if (node > high) high = node;
      if (pxOf(this.endNs[at]) - drawnPx < 1 && at + 1 < this.count) continue;

      close(low, high, drawnPx);
      const opening = [];
      for (let up = node; up !== (open.at(-1)?.frame.node ?? 0); up = tree.parent[up]) {
        if (!isHidden[up]) opening.push(up);
      }
      for (const up of opening.reverse()) add({ func: tree.func[up], node: up, at }, drawnPx);
      const state = this.state[at];
      if (node && state > State.gc)
        add({ func: firstWaitFunction + state, node, state, at }, drawnPx);
      [low, high, drawnPx] = [tree.count, 0, pxOf(this.endNs[at])];
    }
    close(0, 0, drawnPx);
    return rows;
  }
}

// Returns { thread, fromNs, toNs }, or null if the timeline has no call of it.
export function findLongestCall(profile, hasThread, func) {
  const { tree, segments } = profile;
  const gapMaxNs = longestGapNs(profile);
  const outermost = new Int32Array(tree.count);
  for (let node = 1; node < tree.count; node++) {
    outermost[node] = outermost[tree.parent[node]] || (tree.func[node] === func ? node : 0);
  }
  const [openNode, startNs, endNs] = [0, 0, 0].map(() => new Float64Array(hasThread.length));
  let longest = null;
  for (let row = 0; row < segments.thread.length; row++) {
    const thread = segments.thread[row];
    const node = outermost[tree.nodeOfLineNode[segments.lineNode[row]]];
    const atNs = segments.startNs[row];
    if (node !== openNode[thread] || atNs - endNs[thread] > gapMaxNs) startNs[thread] = atNs;
    openNode[thread] = node;
    endNs[thread] = atNs + segments.time[row];
    const lengthNs = endNs[thread] - startNs[thread];
    if (node && hasThread[thread] && lengthNs > (longest ? longest.toNs - longest.fromNs : 0)) {
      longest = { thread, fromNs: startNs[thread], toNs: endNs[thread] };
    }
  }
  return longest;
}
