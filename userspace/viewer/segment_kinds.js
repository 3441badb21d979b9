// Gives a range of a timeline that needs no scaling as rows like the samples'. A timeline repeats
// itself, so the figures then come from far fewer rows than it has segments.
import { NodeTable } from "./stack_tree.js";

const KIND_COLUMNS =
  "thread lineNode state generation endpoint peer holder leaf owner ownerLineNode";
const STATE_SLOTS = 16;

// Segments that differ only in their times are of one kind.
export function findSegmentKinds(segments) {
  const { thread, lineNode, state, endpoint, peer, holder } = segments;
  const table = new NodeTable(thread.length + 1, 0);
  const kindOf = new Int32Array(thread.length);
  const labelled = new Map();
  const firstRows = [];
  for (let row = 0; row < thread.length; row++) {
    // A negative number stands for a thread together with labels.
    let who = thread[row];
    if (endpoint[row] || peer[row] || holder[row]) {
      const key = `${who}/${endpoint[row]}/${peer[row]}/${holder[row]}`;
      if (!labelled.has(key)) labelled.set(key, -1 - labelled.size);
      who = labelled.get(key);
    }
    kindOf[row] = table.childOf(lineNode[row] * STATE_SLOTS + state[row], who) - 1;
    if (kindOf[row] === firstRows.length) firstRows.push(row);
  }
  const column = (name) => [name, new Int32Array(firstRows).map((row) => segments[name][row])];
  return { kindOf, rows: Object.fromEntries(KIND_COLUMNS.split(" ").map(column)) };
}

export function cutSegments({ segments, segmentKinds }, [fromNs, toNs]) {
  const { kindOf, rows } = segmentKinds();
  const { startNs, time: durationNs } = segments;
  const time = new Float64Array(rows.thread.length);
  for (let row = 0; row < kindOf.length; row++) {
    const keptNs = Math.min(startNs[row] + durationNs[row], toNs) - Math.max(startNs[row], fromNs);
    if (keptNs > 0) time[kindOf[row]] += keptNs;
  }
  return { ...rows, time };
}
