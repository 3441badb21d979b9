// How figures and names are spelled. Times are rounded as in the text report.
import { Kind } from "./profile.js";

const COUNT_FORMAT = new Intl.NumberFormat("en-US");

export function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

export function counted(count, one, many = `${one}s`) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export function formatDuration(ns) {
  if (ns < 1e3) return `${Math.round(ns)} ns`;
  if (ns < 999.5e3) return `${(ns / 1e3).toFixed(ns < 1e4 ? 1 : 0)} µs`;
  if (ns < 999.5e6) return `${(ns / 1e6).toFixed(ns < 99.95e6 ? 1 : 0)} ms`;
  return ns < 999.995e9 ? `${(ns / 1e9).toFixed(2)} s` : `${formatCount(Math.round(ns / 1e9))} s`;
}

// A moment of the timeline, with the digits that tell it from one a step away.
export function formatMoment(ns, stepNs) {
  const [unitNs, unit] = ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  const digits = Math.ceil(Math.log10(unitNs / Math.max(stepNs, 1)) - 1e-9);
  return ns ? `${(ns / unitNs).toFixed(Math.max(digits, 0))} ${unit}` : "0";
}

export function formatSize(bytes) {
  let [amount, step] = [bytes, 0];
  for (; amount >= 999.5 && step < 4; step++) amount /= 1024;
  const digits = (amount < 99.95) + (amount < 9.995);
  return step ? `${amount.toFixed(digits)} ${"KMGT"[step - 1]}iB` : `${Math.round(amount)} B`;
}

// A diff's shares are in billionths.
export function formatAmount(profile, amount) {
  if (profile.countsShares) return formatShare(amount, 1e9);
  if (profile.countsBytes) return formatSize(amount);
  return profile.countsSamples ? counted(Math.round(amount), "sample") : formatDuration(amount);
}

export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

export function functionName({ name }) {
  return name.trim() ? name : `"${name}"`;
}

export function functionPlace(func, line = func.line, file = func.shortFile || func.file) {
  return file && line ? `${file}:${line}` : file;
}

export function explainFrame({ kind, name }) {
  return kind === Kind.named && name === "<wake-up>"
    ? "CPU time that the kernel spent on resuming the thread after a wait in the caller"
    : "";
}

// What the command line's patterns match.
export function spellFunction({ kind, shortFile, name, line }) {
  const isNative = kind === Kind.native || kind === Kind.kernel;
  if (shortFile && !line && (isNative || kind === Kind.python)) return `${shortFile}:${name}`;
  return kind === Kind.python || (isNative && shortFile) ? `${shortFile}:${name}:${line}` : name;
}

export function threadName({ name, tid }) {
  if (name.trim()) return name;
  return tid ? `thread ${tid}` : "unnamed thread";
}

export function labelOf({ labels }, wanted) {
  return labels.find(({ name }) => name === wanted)?.value;
}

export function shortCommand({ command }) {
  return command.replace(/^[^ ]*\//, "");
}

// The pid comes first, since the end is what a narrow list cuts off.
export function threadIds({ processes }, { process, tid }) {
  const own = processes[process];
  const several = processes.length > 1;
  return [
    several && own.pid && `pid ${own.pid}`,
    tid && `tid ${tid}`,
    own.isOtherProgram ? "not Python" : several && labelOf(own, "service"),
  ]
    .filter(Boolean)
    .join(", ");
}

// With its process, where there are several.
export function threadTitle({ processes }, thread) {
  const { pid } = processes[thread.process];
  return processes.length > 1 && pid ? `pid ${pid} · ${threadName(thread)}` : threadName(thread);
}

export function spellProcessLabels({ labels }) {
  return labels.map(({ name, value }) => `${name}=${value}`);
}

export function spellLabels({ processes }, { process }) {
  return spellProcessLabels(processes[process]);
}
