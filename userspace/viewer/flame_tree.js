// The frames of a flame graph, from the root down or from the leaves up.
//
// A frame finds its children when they are first asked for. Few of a large profile's are ever
// wide enough to draw, so nothing builds the whole inverted tree.

class Frame {
  #children = null;

  constructor(parent, func, total) {
    this.parent = parent;
    this.func = func;
    this.total = total;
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

  // Follows functions down as far as this tree has them.
  descend(funcs) {
    let frame = this;
    for (const func of funcs) {
      const child = frame.children.find((other) => other.func === func);
      if (!child) break;
      frame = child;
    }
    return frame;
  }
}

class CalleeFrame extends Frame {
  constructor(source, parent, node) {
    super(parent, source.tree.func[node], source.nodes.width[node]);
    this.source = source;
    this.node = node;
  }

  findChildren() {
    const { tree, nodes } = this.source;
    const children = [];
    for (let child = this.node + 1; child < tree.end[this.node]; child = tree.end[child]) {
      if (nodes.width[child]) children.push(new CalleeFrame(this.source, this, child));
    }
    return children;
  }
}

// It stands for the stacks that end in its path, and holds where each goes on, and its time.
class CallerFrame extends Frame {
  constructor(source, parent, func) {
    super(parent, func, 0);
    this.source = source;
    this.nextNodes = [];
    this.times = [];
  }

  addStack(nextNode, time) {
    this.total += time;
    if (!nextNode) return;
    this.nextNodes.push(nextNode);
    this.times.push(time);
  }

  findChildren() {
    const { tree, childByFunction } = this.source;
    const children = [];
    for (let stack = 0; stack < this.nextNodes.length; stack++) {
      const node = this.nextNodes[stack];
      const func = tree.func[node];
      if (childByFunction[func]?.parent !== this) {
        childByFunction[func] = new CallerFrame(this.source, this, func);
        children.push(childByFunction[func]);
      }
      childByFunction[func].addStack(tree.parent[node], this.times[stack]);
    }
    this.nextNodes = this.times = null;
    return children;
  }
}

export function newFlameTree({ tree, functions }, { nodes }, isInverted) {
  if (!isInverted) return new CalleeFrame({ tree, nodes }, null, 0);
  const childByFunction = functions.map(() => null);
  const root = new CallerFrame({ tree, childByFunction }, null, tree.func[0]);
  for (let node = 0; node < tree.count; node++) {
    if (nodes.own[node]) root.addStack(node, nodes.own[node]);
  }
  return root;
}
