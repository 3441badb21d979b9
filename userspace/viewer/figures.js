// Adds up a filter's time by thread, node and function, by the rules of analysis/summary.c.
import { forEachRow, forEachRowInRange } from "./filter.js";
import { Kind, State } from "./profile.js";

// The line node whose self time a row is, or the root if it is nobody's.
export function selfOwner({ tree, kinds, lineNodes }, { rows, isOnlyGc }, row) {
  const state = rows.state[row];
  const node = rows.lineNode[row];
  if (state === State.idle || (state === State.gc && !isOnlyGc)) return 0;
  const isCollector = state === State.gc || kinds[lineNodes.func[node]] === Kind.gc;
  return (isCollector && tree.triggerOfLineNode[node]) || node;
}

// Of every thread and state, so that those not chosen can still be shown and clicked.
function sumThreadStates(profile, filter) {
  const { thread, state } = filter.rows;
  const sums = profile.threads.map(() => new Float64Array(profile.states.length));
  forEachRowInRange(filter, (row, time) => {
    sums[thread[row]][state[row]] += time;
  });
  return sums;
}

// A call is in no state, so only threads choose among calls.
function addCounts({ samples, tree }, { hasThread }, nodes) {
  for (let row = 0; row < samples.time.length; row++) {
    if (!hasThread[samples.thread[row]]) continue;
    const node = tree.nodeOfLineNode[samples.lineNode[row]];
    nodes.calls[node] += samples.calls[row];
    nodes.resumes[node] += samples.resumes[row];
  }
}

function sumNodes(profile, filter, hasCalls) {
  const { tree } = profile;
  const { leaf, state } = filter.rows;
  const column = () => new Float64Array(tree.count);
  const [own, cpuTotal, self, cpuSelf, calls, resumes] = Array.from({ length: 6 }, column);

  forEachRow(filter, (row, time) => {
    const owner = tree.nodeOfLineNode[selfOwner(profile, filter, row)];
    own[leaf[row]] += time;
    self[owner] += time;
    if (state[row] > State.gc) return;
    cpuTotal[leaf[row]] += time;
    cpuSelf[owner] += time;
  });
  const total = own.slice();
  for (let node = tree.count - 1; node > 0; node--) {
    total[tree.parent[node]] += total[node];
    cpuTotal[tree.parent[node]] += cpuTotal[node];
  }
  const nodes = { own, total, cpuTotal, self, cpuSelf, calls, resumes };
  if (hasCalls) addCounts(profile, filter, nodes);
  return nodes;
}

export function newRow(func) {
  return {
    func,
    self: 0,
    total: 0,
    cpuSelf: 0,
    cpuTotal: 0,
    calls: 0,
    primitiveCalls: 0,
    resumes: 0,
    primitiveResumes: 0,
  };
}

export function addNodeToRow(row, nodes, node, isPrimitive) {
  row.self += nodes.self[node];
  row.cpuSelf += nodes.cpuSelf[node];
  row.calls += nodes.calls[node];
  row.resumes += nodes.resumes[node];
  if (!isPrimitive) return;
  row.total += nodes.total[node];
  row.cpuTotal += nodes.cpuTotal[node];
  row.primitiveCalls += nodes.calls[node];
  row.primitiveResumes += nodes.resumes[node];
}

// <GC> and the waits are states, which have no row and no callers.
export function isFunctionKind(kind) {
  return kind !== Kind.gc && kind !== Kind.wait && kind !== Kind.root;
}

function sumFunctions({ tree, kinds, functions }, nodes) {
  const rows = functions.map((_, func) => newRow(func));
  for (let node = 1; node < tree.count; node++) {
    if (nodes.total[node] || nodes.calls[node] || nodes.resumes[node]) {
      addNodeToRow(rows[tree.func[node]], nodes, node, tree.isOutermost[node]);
    }
  }
  return rows.filter(
    (row) => (row.total || row.calls || row.resumes) && isFunctionKind(kinds[row.func]),
  );
}

export function sumFigures(profile, filter) {
  const hasCalls = profile.hasCalls && !filter.range;
  const nodes = sumNodes(profile, filter, hasCalls);
  return {
    filter,
    hasCalls,
    nodes,
    total: nodes.total[0],
    cpuTotal: nodes.cpuTotal[0],
    threadStates: sumThreadStates(profile, filter),
    functions: sumFunctions(profile, nodes),
  };
}
