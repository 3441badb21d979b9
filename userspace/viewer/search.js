// Finds the functions that the search box asks for, and the time under them.
import { functionPlace, spellFunction } from "./wording.js";

// A number at the end of a line or an id is whole, so that "pid 41" doesn't find 410.
export function textTest(query) {
  const escaped = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = new RegExp(/[: =]\d+$/.test(query) ? `${escaped}(?!\\d)` : escaped, "i");
  return (text) => pattern.test(text);
}

// Any line that a stack has of a function names that function.
function findFunctionsAtLine({ lineNodes }, line) {
  const funcs = new Set();
  lineNodes?.line.forEach((other, node) => {
    if (other === line) funcs.add(lineNodes.func[node]);
  });
  return funcs;
}

// It looks at each way in which the page prints a function. Whole paths share their folders, so
// only a query with a slash looks at those.
function functionTest(profile, query) {
  const source = /^\/(.+)\/$/.exec(query)?.[1];
  const pattern = source && new RegExp(source, "i");
  const test = pattern ? (text) => pattern.test(text) : textTest(query);
  const line = Number(/:(\d+)$/.exec(query)?.[1]);
  const atLine = line ? findFunctionsAtLine(profile, line) : null;
  const hasSlash = (source ?? query).includes("/");
  const testAt = (func) => test(spellFunction(func)) || (line > 0 && test(functionPlace(func)));
  const testAs = (func, index) => testAt(func) || (atLine?.has(index) && testAt({ ...func, line }));
  return (func, index) =>
    testAs(func, index) || (hasSlash && testAs({ ...func, shortFile: func.file }, index));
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
export function search(profile, figures, typed) {
  const { functions, tree } = profile;
  const query = typed.trim();
  if (!query) return null;
  const isMatch = new Uint8Array(functions.length);
  const found = { isMatch, nodes: [], total: 0, isValid: true };
  try {
    const test = functionTest(profile, query);
    functions.forEach((func, index) => {
      isMatch[index] = index !== tree.func[0] && Boolean(test(func, index));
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
