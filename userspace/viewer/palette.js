// What colour a frame has. The colours themselves are in style.css, for both themes.
import { byId } from "./dom.js";
import { Kind } from "./profile.js";

export const FRAME_COLOURS = {
  "frame-application": "your code",
  "frame-python": "Python",
  "frame-package": "packages",
  "frame-stdlib": "standard library",
  "frame-builtin": "builtins",
  "frame-native": "native code",
  "frame-kernel": "kernel",
  "frame-region": "regions",
  "frame-task": "tasks",
  "frame-executor": "executors",
  "frame-wake-up": "wake-ups",
};
const NAMED_COLOURS = new Map([
  ["<executor>", "frame-executor"],
  ["<wake-up>", "frame-wake-up"],
]);

function pythonColour({ hasOwnCode }, { file, isOwn }) {
  if (isOwn) return "frame-application";
  if (/\/(site|dist)-packages\//.test(file)) return "frame-package";
  if (/\/lib(64)?\/python3[^/]*\/|^<frozen /.test(file)) return "frame-stdlib";
  // An import may have only the ends of paths, which don't tell whose code it is.
  return hasOwnCode ? "frame-package" : "frame-python";
}

export function frameColour(profile, func) {
  switch (func.kind) {
    case Kind.python:
      return pythonColour(profile, func);
    case Kind.builtin:
      return "frame-builtin";
    case Kind.native:
      return func.name.startsWith("<") && !func.file ? "frame-named" : "frame-native";
    case Kind.kernel:
      return "frame-kernel";
    case Kind.region:
      return "frame-region";
    case Kind.task:
      return "frame-task";
    case Kind.gc:
      return "gc";
    case Kind.wait:
      return func.state;
    default:
      return NAMED_COLOURS.get(func.name) ?? "frame-named";
  }
}

// Neighbouring frames of one colour differ a little if they are from different packages or files.
function frameOpacity({ kind, shortFile }) {
  if (kind !== Kind.python) return 1;
  let hash = 0;
  for (const letter of shortFile.split("/")[0]) hash = (hash * 31 + letter.codePointAt(0)) % 1009;
  return 1 - (hash % 4) * 0.09;
}

// Returns a function that gives a frame's colour and opacity.
export function painterOfKinds(profile) {
  const paints = profile.functions.map(() => null);
  return ({ func }) => {
    const known = profile.functions[func];
    paints[func] ??= [frameColour(profile, known), frameOpacity(known)];
    return paints[func];
  };
}

// A canvas knows no variables, so an element resolves them. Make a new one when the theme changes.
export function newPalette() {
  const colours = new Map();
  const probe = byId("colour-probe");
  return (name) => {
    if (!colours.has(name)) {
      probe.style.color = `var(--${name})`;
      colours.set(name, getComputedStyle(probe).color);
    }
    return colours.get(name);
  };
}
