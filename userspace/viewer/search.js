// Finds the functions that the search box asks for, and the time under them.
import { spellFunction } from "./wording.js";

function testFor(query) {
  const source = /^\/(.+)\/$/.exec(query)?.[1];
  if (source) {
    const pattern = new RegExp(source, "i");
    return (text) => pattern.test(text);
  }
  const lowered = query.toLowerCase();
  return (text) => text.toLowerCase().includes(lowered);
}

function findHolders({ count, parent, func }, totals, isMatch) {
  const holdsMatch = new Uint8Array(count);
  for (let node = count - 1; node > 0; node--) {
    if (totals[node] && isMatch[func[node]]) holdsMatch[node] = 1;
    holdsMatch[parent[node]] |= holdsMatch[node];
  }
  return holdsMatch;
}

// Returns null for no search. `nodes` are the outermost matches, so each stack counts once.
export function search({ functions, tree }, figures, query) {
  if (!query) return null;
  const isMatch = new Uint8Array(functions.length);
  const found = { isMatch, nodes: [], total: 0, isValid: true };
  try {
    const test = testFor(query);
    functions.forEach((func, index) => {
      isMatch[index] = index !== tree.func[0] && test(spellFunction(func));
    });
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    found.isValid = false;
  }
  for (let node = 1; node < tree.count; ) {
    const total = figures.nodes.width[node];
    const isFound = total && isMatch[tree.func[node]];
    if (isFound) {
      found.nodes.push(node);
      found.total += total;
    }
    node = isFound || !total ? tree.end[node] : node + 1;
  }
  return { ...found, holdsMatch: findHolders(tree, figures.nodes.width, isMatch) };
}
