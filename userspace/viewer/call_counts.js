// A trace's calls by node and by function. A call is in no state, so only threads choose among them.
import { remembering } from "./dom.js";

function newColumns(length, ...names) {
  return Object.fromEntries(names.map((name) => [name, new Float64Array(length)]));
}

function newCounts({ tree, kinds }) {
  const names = ["calls", "primitiveCalls", "resumes", "primitiveResumes", "longestCall"];
  return {
    nodes: newColumns(tree.count, "calls", "resumes"),
    functions: newColumns(kinds.length, ...names),
  };
}

function countCalls(profile, hasThread) {
  const { samples, tree, exported } = profile;
  const { nodes, functions } = newCounts(profile);
  const { longest, wall } = newColumns(tree.count, "longest", "wall");
  for (let row = 0; row < samples.time.length; row++) {
    if (!hasThread[samples.thread[row]]) continue;
    const node = tree.nodeOfLineNode[samples.lineNode[row]];
    const [func, isPrimitive] = [tree.func[node], tree.isOutermost[node]];
    nodes.calls[node] += samples.calls[row];
    nodes.resumes[node] += samples.resumes[row];
    functions.calls[func] += samples.calls[row];
    functions.resumes[func] += samples.resumes[row];
    functions.primitiveCalls[func] += samples.calls[row] * isPrimitive;
    functions.primitiveResumes[func] += samples.resumes[row] * isPrimitive;
    longest[node] = Math.max(longest[node], samples.longestCall[row]);
    wall[node] += samples.time[row];
  }
  for (let node = tree.count - 1; node > 0; node--) {
    wall[tree.parent[node]] += wall[node];
    if (!longest[node]) continue;
    // No call is longer than all of them, as far as the page has their time.
    const time = exported.stateMask ? longest[node] : Math.min(longest[node], wall[node]);
    functions.longestCall[tree.func[node]] = Math.max(functions.longestCall[tree.func[node]], time);
  }
  return { nodes, functions };
}

export function newCallCounter(profile) {
  const countFor = remembering((key) => countCalls(profile, Uint8Array.from(key)));
  return { none: newCounts(profile), count: (hasThread) => countFor(hasThread.join("")) };
}
