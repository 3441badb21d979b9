// The frames of a flame graph, from the root down or from the leaves up.
//
// A frame finds its children when they are first asked for. Few of a large profile's are ever
// wide enough to draw, so nothing builds the whole inverted tree.

function sumAt(column, indexes) {
  let sum = 0;
  for (const index of indexes) sum += column[index];
  return sum;
}

// Its source is { tree, columns, isHidden }. Folding can put several `nodes` in one frame.
class Frame {
  #children = null;

  constructor(source, parent, func) {
    this.source = source;
    this.parent = parent;
    this.func = func;
    this.total = 0;
    this.nodes = [];
    this.depth = parent ? parent.depth + 1 : 0;
  }

  // Widest first.
  get children() {
    this.#children ??= this.findChildren().sort((a, b) => b.total - a.total || a.func - b.func);
    return this.#children;
  }

  // The frames from the root's child down to this one.
  get path() {
    const frames = [];
    for (let frame = this; frame.parent; frame = frame.parent) frames.push(frame);
    return frames.reverse();
  }

  // Follows functions down, past those that this tree has folded or lacks.
  descend(funcs) {
    let frame = this;
    for (const func of funcs) frame = frame.children.find((other) => other.func === func) ?? frame;
    return frame;
  }
}

class CalleeFrame extends Frame {
  add(node) {
    this.nodes.push(node);
    this.total += this.source.columns.width[node];
  }

  // `width` has all that is under each node, and `own` only what ends there.
  sum({ width }) {
    return sumAt(width, this.nodes);
  }

  findChildren() {
    const { tree, columns, isHidden } = this.source;
    const children = new Map();
    for (const node of this.nodes) {
      for (let child = node + 1; child < tree.end[node]; ) {
        const func = tree.func[child];
        const isDrawn = columns.width[child] && !isHidden[child];
        if (isDrawn && !children.has(func)) {
          children.set(func, new CalleeFrame(this.source, this, func));
        }
        if (isDrawn) children.get(func).add(child);
        child = isDrawn || !columns.width[child] ? tree.end[child] : child + 1;
      }
    }
    return [...children.values()];
  }
}

// It stands for the stacks that end in its path. Each has its leaf, and its node in this frame.
class CallerFrame extends Frame {
  leaves = [];

  add(node, leaf) {
    this.nodes.push(node);
    this.leaves.push(leaf);
    this.total += this.source.columns.own[leaf];
  }

  sum({ own }) {
    return sumAt(own, this.leaves);
  }

  findChildren() {
    const { tree, isHidden, childByFunction } = this.source;
    const children = [];
    for (let stack = 0; stack < this.leaves.length; stack++) {
      let node = this.parent ? tree.parent[this.nodes[stack]] : this.leaves[stack];
      while (isHidden[node]) node = tree.parent[node];
      if (!node) continue;
      const func = tree.func[node];
      if (childByFunction[func]?.parent !== this) {
        childByFunction[func] = new CallerFrame(this.source, this, func);
        children.push(childByFunction[func]);
      }
      childByFunction[func].add(node, this.leaves[stack]);
    }
    return children;
  }

  get heaviestNode() {
    const { own } = this.source.columns;
    const heavier = (best, leaf, at) => (own[leaf] > own[this.leaves[best]] ? at : best);
    return this.nodes[this.leaves.reduce(heavier, 0)];
  }
}

export function newFlameTree({ tree }, { nodes }, isHidden) {
  const root = new CalleeFrame({ tree, columns: nodes, isHidden }, null, tree.func[0]);
  root.add(0);
  return root;
}

// The nodes at which a stack with time ends.
export function leavesUnder({ end }, { own }, tops) {
  const leaves = [];
  for (const top of tops) {
    for (let node = top; node < end[top]; node++) if (own[node]) leaves.push(node);
  }
  return leaves;
}

// Of the stacks that pass through one frame of the graph that is not inverted.
export function invertFlameTree({ source, nodes }) {
  const { tree, columns } = source;
  const childByFunction = new Array(tree.func[0] + 1).fill(null);
  const root = new CallerFrame({ ...source, childByFunction }, null, tree.func[0]);
  for (const leaf of leavesUnder(tree, columns, nodes)) root.add(leaf, leaf);
  return root;
}
