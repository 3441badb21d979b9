// A function's callers, callees and lines, by the rules of analysis/neighbours.c.
import { isSelfTime } from "./figures.js";
import { forEachRow } from "./filter.js";
import { Kind, State } from "./profile.js";

// A region has neighbours only when it is the one asked about.
function transparencyAround({ kinds, isLibrary }, { isOnlyOwnCode }, centre) {
  const hidesRegions = kinds[centre] !== Kind.region;
  return kinds.map(
    (kind, func) =>
      kind === Kind.gc ||
      kind === Kind.wait ||
      (hidesRegions && kind === Kind.region) ||
      (isOnlyOwnCode && isLibrary[func]),
  );
}

// For each node, the function whose code runs there.
function findOwners({ count, parent, func }, isTransparent) {
  const owners = func.slice();
  for (let node = 1; node < count; node++) {
    if (isTransparent[func[node]]) owners[node] = owners[parent[node]];
  }
  return owners;
}

function newRow(func, label) {
  return { func, label, total: 0, calls: 0, primitiveCalls: 0, openUntil: new Map() };
}

// A call is primitive on an edge if that same edge isn't already on the stack.
function addToEdge(edges, otherEnd, tree, nodes, node) {
  if (!edges.has(otherEnd)) edges.set(otherEnd, newRow(otherEnd));
  const edge = edges.get(otherEnd);
  edge.calls += nodes.calls[node];
  if (node < edge.openUntil.get(tree.stackRoot[node])) return;
  edge.openUntil.set(tree.stackRoot[node], tree.end[node]);
  edge.total += nodes.total[node];
  edge.primitiveCalls += nodes.calls[node];
}

function findUsed({ count, parent }, nodes) {
  const isUsed = new Uint8Array(count);
  for (let node = count - 1; node > 0; node--) {
    if (nodes.total[node] || nodes.calls[node] || nodes.resumes[node]) isUsed[node] = 1;
    isUsed[parent[node]] |= isUsed[node];
  }
  return isUsed;
}

function sumOwnParts({ tree, kinds, isLibrary }, filter, centre, owners, isTransparent) {
  const parts = { "<self>": 0, "<self in regions>": 0, "<libraries>": 0, "<GC>": 0, "<idle>": 0 };
  const partOf = (state, node) => {
    if (state === State.gc) return "<GC>";
    if (state === State.idle) return "<idle>";
    const waiter = kinds[tree.func[node]] === Kind.gc ? tree.parent[node] : node;
    if (filter.isOnlyOwnCode && isLibrary[tree.func[waiter]]) return "<libraries>";
    return isTransparent[tree.func[waiter]] ? "<self in regions>" : "<self>";
  };
  forEachRow(filter, (row, time) => {
    const node = tree.nodeOfLineNode[filter.rows.lineNode[row]];
    if (owners[node] === centre) parts[partOf(filter.rows.state[row], node)] += time;
  });
  return Object.entries(parts)
    .filter(([label, total]) => total || label === "<self>")
    .map(([label, total]) => ({ ...newRow(null, label), total }));
}

export function findNeighbours(profile, { nodes, filter }, centre) {
  const { tree } = profile;
  const isTransparent = transparencyAround(profile, filter, centre);
  const owners = findOwners(tree, isTransparent);
  const isUsed = findUsed(tree, nodes);
  const callers = new Map();
  const callees = new Map();

  for (let node = 1; node < tree.count; node++) {
    if (!isUsed[node] || isTransparent[tree.func[node]]) continue;
    const caller = owners[tree.parent[node]];
    if (owners[node] === centre) addToEdge(callers, caller, tree, nodes, node);
    if (caller === centre) addToEdge(callees, owners[node], tree, nodes, node);
  }
  const outermost = callers.get(tree.func[0]);
  callers.delete(tree.func[0]);
  const byTotal = (edges) => [...edges.values()].sort((a, b) => b.total - a.total);
  return {
    callers: [
      ...(outermost ? [{ ...outermost, func: null, label: "<no caller>" }] : []),
      ...byTotal(callers),
    ],
    callees: [...sumOwnParts(profile, filter, centre, owners, isTransparent), ...byTotal(callees)],
  };
}

export function sumSelfByLine(profile, { filter }, centre) {
  const { parent, func, line } = profile.lineNodes;
  const lines = new Map();
  forEachRow(filter, (row, time) => {
    const state = filter.rows.state[row];
    let owner = filter.rows.ownerLineNode[row];
    while (filter.isOnlyOwnCode && profile.isLibrary[func[owner]]) owner = parent[owner];
    if (func[owner] !== centre || !isSelfTime(state, filter.isOnlyGc)) return;
    const label = line[owner] ? `line ${line[owner]}` : "no line";
    if (!lines.has(label)) lines.set(label, { label, total: 0, cpu: 0 });
    lines.get(label).total += time;
    if (state <= State.gc) lines.get(label).cpu += time;
  });
  return [...lines.values()];
}
