// The stacks as a tree of functions, whatever line each was at, with waits as leaves.
//
// Nodes are numbered depth first. So a node's descendants are those up to end[node], its first
// child is node + 1, and each child's end is the next child.
import { Kind, State } from "./profile.js";

// Numbers (parent, function) pairs. A Map takes several times as long at a million of them.
export class NodeTable {
  constructor(capacity, rootFunction) {
    this.parent = new Int32Array(capacity);
    this.func = new Int32Array(capacity);
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(capacity * 2)));
    this.func[0] = rootFunction;
    this.count = 1;
  }

  childOf(parent, func) {
    const hash = Math.imul(Math.imul(parent, 0x9e3779b1) ^ func, 0x85ebca6b);
    const mask = this.slots.length - 1;
    for (let slot = (hash ^ (hash >>> 15)) & mask; ; slot = (slot + 1) & mask) {
      const node = this.slots[slot];
      if (!node) {
        this.parent[this.count] = parent;
        this.func[this.count] = func;
        this.slots[slot] = this.count;
        return this.count++;
      }
      if (this.parent[node] === parent && this.func[node] === func) return node;
    }
  }
}

export function numberDepthFirst(table) {
  const { count } = table;
  const sizes = new Int32Array(count).fill(1);
  for (let node = count - 1; node > 0; node--) sizes[table.parent[node]] += sizes[node];

  const numbers = new Int32Array(count);
  const nextChild = new Int32Array(count).fill(1);
  const [parent, func, end] = [0, 0, 0].map(() => new Int32Array(count));
  func[0] = table.func[0];
  end[0] = count;
  for (let node = 1; node < count; node++) {
    const above = numbers[table.parent[node]];
    const number = above + nextChild[above];
    nextChild[above] += sizes[node];
    numbers[node] = number;
    parent[number] = above;
    func[number] = table.func[node];
    end[number] = number + sizes[node];
  }
  return { numbers, tree: { count, parent, func, end } };
}

// A total has each stack once, so only nodes whose function isn't already on the stack add to it.
// On the task clock a task begins a stack of its own: `stackRoot` is the task, or else the root.
export function findStacks({ count, parent, func, end }, kinds, isOnTaskClock) {
  const isOutermost = new Uint8Array(count);
  const [stackRoot, outerTwin] = [0, 0].map(() => new Int32Array(count));
  const lastOutermost = new Int32Array(kinds.length);
  for (let node = 1; node < count; node++) {
    const beginsStack = isOnTaskClock && kinds[func[node]] === Kind.task;
    let twin = lastOutermost[func[node]];
    while (twin && node >= end[twin]) twin = outerTwin[twin];
    stackRoot[node] = beginsStack ? node : stackRoot[parent[node]];
    isOutermost[node] = !twin || twin < stackRoot[node];
    outerTwin[node] = twin;
    lastOutermost[func[node]] = isOutermost[node] ? node : twin;
  }
  return { isOutermost, stackRoot };
}

// For each line node, the one just above the outermost <GC> of its stack, or else the root.
function findTriggers({ parent, func }, kinds) {
  const triggers = new Int32Array(parent.length);
  for (let node = 1; node < parent.length; node++) {
    if (kinds[func[node]] === Kind.task) continue;
    triggers[node] = triggers[parent[node]] || (kinds[func[node]] === Kind.gc ? parent[node] : 0);
  }
  return triggers;
}

// Gives each table of rows three more columns. `leaf` is the node that has a row's time. `owner`
// and `ownerLineNode` are whose self time it would be: for a collector, what triggered it.
export function buildStackTree(lineNodes, kinds, firstWaitFunction, rowTables) {
  const lineNodeCount = lineNodes.parent.length;
  let capacity = lineNodeCount;
  for (const { state } of rowTables) {
    for (let row = 0; row < state.length; row++) capacity += state[row] > State.gc;
  }

  const table = new NodeTable(capacity, lineNodes.func[0]);
  const merged = new Int32Array(lineNodeCount);
  for (let node = 1; node < lineNodeCount; node++) {
    merged[node] = table.childOf(merged[lineNodes.parent[node]], lineNodes.func[node]);
  }
  for (const rows of rowTables) {
    rows.leaf = rows.lineNode.map((node, row) =>
      rows.state[row] > State.gc
        ? table.childOf(merged[node], firstWaitFunction + rows.state[row])
        : merged[node],
    );
  }

  const { numbers, tree } = numberDepthFirst(table);
  const nodeOfLineNode = merged.map((node) => numbers[node]);
  const triggerOfLineNode = findTriggers(lineNodes, kinds);
  for (const rows of rowTables) {
    rows.leaf = rows.leaf.map((node) => numbers[node]);
    rows.ownerLineNode = rows.lineNode.map((node, row) => {
      const trigger = triggerOfLineNode[node];
      if (!trigger) return node;
      return rows.state[row] === State.gc || kinds[lineNodes.func[node]] === Kind.gc
        ? trigger
        : node;
    });
    rows.owner = rows.ownerLineNode.map((node) => nodeOfLineNode[node]);
  }
  return { ...tree, nodeOfLineNode, triggerOfLineNode };
}
