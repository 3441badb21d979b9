// Adds up a filter's time by thread, node and function, by the rules of analysis/summary.c.
import { forEachRow, forEachRowInRange } from "./filter.js";
import { Kind, State } from "./profile.js";

// GC and idle are nobody's own work, unless GC is all that is asked about.
export function isSelfTime(state, isOnlyGc) {
  return state !== State.idle && (state !== State.gc || isOnlyGc);
}

// Of every thread and state, so that those not chosen can still be shown and clicked.
function sumThreadStates(profile, filter) {
  const { thread, state, endpoint } = filter.rows;
  const sums = profile.everyThread.map(() => new Float64Array(profile.states.length));
  forEachRowInRange(filter, (row, time) => {
    if (filter.hasEndpoint[endpoint[row]]) sums[thread[row]][state[row]] += time;
  });
  return sums.slice(0, profile.threads.length);
}

// As in a report, --exclude is no filter where it finds nothing.
function lacksStacks({ exported }, { range, rows, isEveryEndpoint }) {
  if (!isEveryEndpoint) return true;
  if (exported.isFilteredByStack && (!range || exported.root)) return true;
  return rows.isExcluded.some((isExcluded, row) => isExcluded && rows.anyTime[row] > 0);
}

// Under a filter of stacks, only the samples can tell how much of a thread's time is left.
function sumMeasuredStates(profile, filter) {
  const { rows } = filter;
  if (!rows.measuredTime || lacksStacks(profile, filter)) return null;
  return sumThreadStates(profile, { ...filter, rows: { ...rows, time: rows.measuredTime } });
}

// The time of the tasks that a call started is in its own total, and in no other or any one state.
function addSpawned({ samples, tree }, { hasThread, isEveryState }, { total }) {
  if (!isEveryState) return;
  samples.spawned.forEach((time, row) => {
    if (hasThread[samples.thread[row]]) total[tree.nodeOfLineNode[samples.lineNode[row]]] += time;
  });
}

function addWidths({ count, parent }, { own, width }) {
  width.set(own);
  for (let node = count - 1; node > 0; node--) width[parent[node]] += width[node];
}

// Rows reach nodes in no order, which is slow, so each row adds to as few columns as will do.
function sumNodes(profile, filter, nodes) {
  const { kinds, isLibrary } = profile;
  const { count, parent, func, stackRoot } = profile.tree;
  const { leaf, owner, state } = filter.rows;
  const { own, total, cpuTotal, self, cpuSelf } = nodes;

  for (const column of [own, total, cpuTotal, self, cpuSelf]) column.fill(0);
  forEachRow(filter, (row, time) => {
    own[leaf[row]] += time;
    if (!isSelfTime(state[row], filter.isOnlyGc)) return;
    (state[row] > State.gc ? self : cpuSelf)[owner[row]] += time;
  });
  for (let node = count - 1; node >= 0; node--) {
    if (filter.isOnlyOwnCode && isLibrary[func[node]]) {
      self[parent[node]] += self[node];
      cpuSelf[parent[node]] += cpuSelf[node];
      self[node] = cpuSelf[node] = 0;
    }
    self[node] += cpuSelf[node];
    total[node] += own[node];
    if (kinds[func[node]] !== Kind.wait) cpuTotal[node] += own[node];
    if (!node) break;
    const above = stackRoot[node] === node ? 0 : parent[node];
    total[above] += total[node];
    cpuTotal[above] += cpuTotal[node];
  }
  if (profile.isOnTaskClock) {
    addSpawned(profile, filter, nodes);
    addWidths(profile.tree, nodes);
  }
}

// <GC> and the waits are states, which have no row and no callers.
export function isFunctionKind(kind) {
  return kind !== Kind.gc && kind !== Kind.wait && kind !== Kind.root;
}

// In one pass, and past the branches that have nothing, since there may be a million nodes.
function sumByFunction({ tree, kinds, isOnTaskClock }, nodes) {
  const { count, func, end, isOutermost } = tree;
  const [self, cpuSelf, total, cpuTotal] = [0, 0, 0, 0].map(() => new Float64Array(kinds.length));
  for (let node = 1; node < count; node++) {
    // A call that started tasks has a total of its own, under callers that have none.
    if (!nodes.total[node] && !isOnTaskClock) {
      node = end[node] - 1;
      continue;
    }
    self[func[node]] += nodes.self[node];
    cpuSelf[func[node]] += nodes.cpuSelf[node];
    if (!isOutermost[node]) continue;
    total[func[node]] += nodes.total[node];
    cpuTotal[func[node]] += nodes.cpuTotal[node];
  }
  return { self, cpuSelf, total, cpuTotal };
}

function sumFunctions(profile, nodes, counts, { isOnlyOwnCode }) {
  const { self, cpuSelf, total, cpuTotal } = sumByFunction(profile, nodes);
  const { calls, primitiveCalls, resumes, primitiveResumes, longestCall } = counts;
  return [...profile.kinds.keys()]
    .filter((func) => isFunctionKind(profile.kinds[func]))
    .filter((func) => !(isOnlyOwnCode && profile.isLibrary[func]))
    .filter((func) => total[func] || calls[func] || resumes[func])
    .map((func) => ({
      func,
      self: self[func],
      cpuSelf: cpuSelf[func],
      total: total[func],
      cpuTotal: cpuTotal[func],
      calls: calls[func],
      primitiveCalls: primitiveCalls[func],
      resumes: resumes[func],
      primitiveResumes: primitiveResumes[func],
      longestCall: longestCall[func],
    }));
}

// `width` is all that is under a node, which only on the task clock differs from its total.
export function newNodeColumns({ tree, isOnTaskClock }) {
  const names = ["own", "total", "cpuTotal", "self", "cpuSelf"];
  const columns = Object.fromEntries(names.map((name) => [name, new Float64Array(tree.count)]));
  return { ...columns, width: isOnTaskClock ? new Float64Array(tree.count) : columns.total };
}

// It overwrites the columns, and so spoils the last figures: new memory costs more than the sums.
export function sumFigures(profile, filter, nodes, callCounter) {
  const hasCalls = profile.hasCalls && !filter.range;
  const counts = hasCalls ? callCounter.count(filter.hasThread) : callCounter.none;
  sumNodes(profile, filter, nodes);
  const threadStates = sumThreadStates(profile, filter);
  return {
    filter,
    hasCalls,
    nodes: { ...nodes, ...counts.nodes },
    total: nodes.total[0],
    cpuTotal: nodes.cpuTotal[0],
    threadStates,
    measuredStates: sumMeasuredStates(profile, filter) ?? threadStates,
    functions: sumFunctions(profile, nodes, counts.functions, filter),
  };
}
