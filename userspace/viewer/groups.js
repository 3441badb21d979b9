// Processes and services as sets of threads, and the order in which any list of those comes.
import { hasState } from "./filter.js";
import { CPU_STATE_MASK } from "./profile.js";
import { labelOf, shortCommand, spellProcessLabels } from "./wording.js";

// The unlisted threads are among them, since they share pools with the others.
export function findProcessGroups({ processes }, everyThread) {
  const groups = processes.map((process) => ({
    name: process.pid ? `pid ${process.pid}` : "not Python",
    place: shortCommand(process),
    title: [process.command, ...spellProcessLabels(process)].join("\n"),
    threads: [],
  }));
  everyThread.forEach(({ process }, thread) => {
    groups[process]?.threads.push(thread);
  });
  return groups;
}

export function findServices({ processes }, processGroups) {
  const services = new Map();
  processes.forEach((process, index) => {
    const name = labelOf(process, "service");
    if (!name) return;
    if (!services.has(name)) services.set(name, { name, place: "", title: name, threads: [] });
    for (const thread of processGroups[index].threads) services.get(name).threads.push(thread);
  });
  return [...services.values()];
}

export function isExactly(threads, chosen) {
  if (threads.length !== chosen.length) return false;
  const members = new Set(threads);
  return chosen.every((thread) => members.has(thread));
}

export function sumStates(times, mask) {
  let sum = 0;
  for (let state = 0; state < times.length; state++) if (hasState(mask, state)) sum += times[state];
  return sum;
}

// Returns the indexes, the most time in the filter's states first. On the wall clock all threads
// have about the same, so there CPU time decides.
export function rankByStates(timesOfEach, { stateMask, ranksByCpu }) {
  const [shown, cpu] = [stateMask, CPU_STATE_MASK].map((mask) =>
    timesOfEach.map((times) => sumStates(times, mask)),
  );
  const [first, second] = ranksByCpu ? [cpu, shown] : [shown, cpu];
  return [...timesOfEach.keys()].sort((a, b) => first[b] - first[a] || second[b] - second[a]);
}
