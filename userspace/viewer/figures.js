// Adds up a filter's time by thread, node and function, by the rules of analysis/summary.c.
import { forEachRow, forEachRowInRange } from "./filter.js";
import { Kind, State } from "./profile.js";

// GC and idle are nobody's own work, unless GC is all that is asked about.
export function isSelfTime(state, isOnlyGc) {
  return state !== State.idle && (state !== State.gc || isOnlyGc);
}

// Of every thread and state, so that those not chosen can still be shown and clicked.
function sumThreadStates(profile, filter) {
  const { thread, state } = filter.rows;
  const sums = profile.everyThread.map(() => new Float64Array(profile.states.length));
  forEachRowInRange(filter, (row, time) => {
    sums[thread[row]][state[row]] += time;
  });
  return sums.slice(0, profile.threads.length);
}

// As in a report, --exclude is no filter where it finds nothing.
function lacksStacks({ exported }, { range, rows }) {
  if (exported.isFilteredByStack && (!range || exported.root)) return true;
  return rows.isExcluded.some((isExcluded, row) => isExcluded && rows.anyTime[row] > 0);
}

// Under a filter of stacks, only the samples can tell how much of a thread's time is left.
function sumMeasuredStates(profile, filter) {
  const { rows } = filter;
  if (!rows.measuredTime || lacksStacks(profile, filter)) return null;
  return sumThreadStates(profile, { ...filter, rows: { ...rows, time: rows.measuredTime } });
}

// A call is in no state, so only threads choose among calls.
function addCounts({ samples, tree }, { hasThread }, { calls, resumes }) {
  for (let row = 0; row < samples.time.length; row++) {
    if (!hasThread[samples.thread[row]] || !(samples.calls[row] || samples.resumes[row])) continue;
    const node = tree.nodeOfLineNode[samples.lineNode[row]];
    calls[node] += samples.calls[row];
    resumes[node] += samples.resumes[row];
  }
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
function sumNodes(profile, filter, hasCalls, nodes) {
  const { kinds } = profile;
  const { count, parent, func, stackRoot } = profile.tree;
  const { leaf, owner, state } = filter.rows;
  const { own, total, cpuTotal, self, cpuSelf } = nodes;

  for (const column of Object.values(nodes)) column.fill(0);
  forEachRow(filter, (row, time) => {
    own[leaf[row]] += time;
    if (!isSelfTime(state[row], filter.isOnlyGc)) return;
    (state[row] > State.gc ? self : cpuSelf)[owner[row]] += time;
  });
  for (let node = count - 1; node >= 0; node--) {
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
  if (hasCalls) addCounts(profile, filter, nodes);
}

// <GC> and the waits are states, which have no row and no callers.
export function isFunctionKind(kind) {
  return kind !== Kind.gc && kind !== Kind.wait && kind !== Kind.root;
}

function sumByFunction({ tree, kinds }, column, isPrimitiveOnly) {
  const { count, func, isOutermost } = tree;
  const sums = new Float64Array(kinds.length);
  for (let node = 1; node < count; node++) {
    if (!isPrimitiveOnly || isOutermost[node]) sums[func[node]] += column[node];
  }
  return sums;
}

function sumFunctions(profile, nodes, hasCalls) {
  const none = new Float64Array(profile.kinds.length);
  const sum = (column, isPrimitiveOnly) => sumByFunction(profile, column, isPrimitiveOnly);
  const count = hasCalls ? sum : () => none;
  const [self, cpuSelf] = [sum(nodes.self, false), sum(nodes.cpuSelf, false)];
  const [total, cpuTotal] = [sum(nodes.total, true), sum(nodes.cpuTotal, true)];
  const [calls, primitiveCalls] = [count(nodes.calls, false), count(nodes.calls, true)];
  const [resumes, primitiveResumes] = [count(nodes.resumes, false), count(nodes.resumes, true)];
  return [...profile.kinds.keys()]
    .filter((func) => isFunctionKind(profile.kinds[func]))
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
    }));
}

// `width` is all that is under a node, which only on the task clock differs from its total.
export function newNodeColumns({ tree, isOnTaskClock }) {
  const names = ["own", "total", "cpuTotal", "self", "cpuSelf", "calls", "resumes"];
  const columns = Object.fromEntries(names.map((name) => [name, new Float64Array(tree.count)]));
  return { ...columns, width: isOnTaskClock ? new Float64Array(tree.count) : columns.total };
}

// It overwrites the columns, and so spoils the last figures: new memory costs more than the sums.
export function sumFigures(profile, filter, nodes) {
  const hasCalls = profile.hasCalls && !filter.range;
  sumNodes(profile, filter, hasCalls, nodes);
  const threadStates = sumThreadStates(profile, filter);
  return {
    filter,
    hasCalls,
    nodes,
    total: nodes.total[0],
    cpuTotal: nodes.cpuTotal[0],
    threadStates,
    measuredStates: sumMeasuredStates(profile, filter) ?? threadStates,
    functions: sumFunctions(profile, nodes, hasCalls),
  };
}
