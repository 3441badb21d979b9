// Which frames the flame graph and the flame chart leave out. Their time stays in their callers'.
import { Kind } from "./profile.js";

// What is folded is what only leads to the application: all of a framework's frames but its first.
// What the application calls stays, since that may be where the time goes.
export function describeCode(functions, { count, parent, func }) {
  const codeKinds = [Kind.python, Kind.builtin, Kind.native, Kind.kernel];
  const isLibrary = Uint8Array.from(functions, (f) => codeKinds.includes(f.kind) && !f.isOwn);
  const [isOwn, isPlumbing] = ["isOwn", "isPlumbing"].map((trait) =>
    Uint8Array.from(functions, (other) => Boolean(other[trait])),
  );
  const [leadsToOwn, folded, own] = [0, 0, 0].map(() => new Uint8Array(count));
  for (let node = count - 1; node > 0; node--) {
    leadsToOwn[parent[node]] |= leadsToOwn[node] | isOwn[func[node]];
  }
  const isUnderLibrary = new Uint8Array(count);
  for (let node = 1; node < count; node++) {
    const above = parent[node];
    isUnderLibrary[node] = folded[above] ? isUnderLibrary[above] : isLibrary[func[above]];
    own[node] = isLibrary[func[node]];
    folded[node] = isPlumbing[func[node]] | (own[node] & isUnderLibrary[node] & leadsToOwn[node]);
  }
  const hiddenNodes = { folded, own, all: new Uint8Array(count) };
  return { isLibrary, hasOwnCode: isOwn.includes(1), hiddenNodes };
}

// By node. A frame that the search found is never left out.
export function findHidden({ tree, hiddenNodes }, frames, found) {
  const usual = hiddenNodes[frames];
  let isHidden = usual;
  for (let node = 1; found && node < tree.count; node++) {
    if (!usual[node] || !found.isMatch[tree.func[node]]) continue;
    if (isHidden === usual) isHidden = usual.slice();
    isHidden[node] = 0;
  }
  return isHidden;
}

// The nodes that are drawn for a stack, from its leaf up.
export function shownNodes({ parent }, isHidden, leaf) {
  const nodes = [];
  for (let node = leaf; node; node = parent[node]) if (!isHidden[node]) nodes.push(node);
  return nodes;
}

// For each line node, the innermost of the application, as application_find_frames() has it.
export function findOwnLineNodes({ lineNodes, functions }) {
  const { parent, func } = lineNodes;
  const rank = Uint8Array.from(functions, ({ kind, isOwn }) => (isOwn ? 2 : kind === Kind.python));
  const found = new Int32Array(parent.length);
  for (let node = 1; node < parent.length; node++) {
    const above = found[parent[node]];
    const isBetter = !above || (rank[func[node]] && rank[func[node]] >= rank[func[above]]);
    found[node] = isBetter ? node : above;
  }
  return found;
}
