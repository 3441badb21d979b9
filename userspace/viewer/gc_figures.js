// Garbage collection by generation: its time, its pauses, and the lines that triggered it.
import { forEachRow, hasState } from "./filter.js";
import { State, UNKNOWN_GENERATION } from "./profile.js";

function addTimes({ tree, lineNodes, exported, kind }, filter, generations) {
  const { rows } = filter;
  forEachRow({ ...filter, stateMask: filter.stateMask & (1 << State.gc) }, (row, time) => {
    const generation = generations[rows.generation[row]];
    const trigger = tree.triggerOfLineNode[rows.lineNode[row]];
    generation.time += time;
    if (!trigger && (exported.isFilteredByStack || !filter.isEveryEndpoint)) return;

    const node = trigger || rows.lineNode[row];
    // A trace knows only first lines, which would mislead.
    const [func, line] = [lineNodes.func[node], kind === "traced" ? 0 : lineNodes.line[node]];
    const key = `${func}:${line}`;
    if (!generation.triggers.has(key)) generation.triggers.set(key, { func, line, time: 0 });
    generation.triggers.get(key).time += time;
  });
}

function addPauses(threads, generations) {
  for (const { generation, count, totalNs, longestNs } of threads.flatMap((t) => t.gcPauses)) {
    const { pauses } = generations[generation];
    pauses.count += count;
    pauses.totalNs += totalNs;
    pauses.longestNs = Math.max(pauses.longestNs, longestNs);
  }
}

// Returns which pauses were counted: "all" or "some", or else why none were.
function judgePauses(profile, filter, threads) {
  const sources = new Set(threads.map(({ process }) => profile.processes[process].gcSource));
  if (profile.kind === "imported") return "imported";
  if (profile.isCut) return "cut";
  if (profile.exported.isFilteredByStack || !filter.isEveryEndpoint) return "byStack";
  if (!sources.has("probes") && !sources.has("late probes")) return "noProbes";
  if (filter.range) return "inRange";
  return sources.has("memory") || sources.has("late probes") ? "some" : "all";
}

export function sumCollections(profile, filter) {
  const threads = profile.threads.filter((_, index) => filter.hasThread[index]);
  const counted = judgePauses(profile, filter, threads);
  const generations = Array.from({ length: UNKNOWN_GENERATION + 1 }, (_, number) => ({
    number,
    time: 0,
    pauses: { count: 0, totalNs: 0, longestNs: 0 },
    triggers: new Map(),
  }));
  addTimes(profile, filter, generations);
  if ((counted === "all" || counted === "some") && hasState(filter.stateMask, State.gc)) {
    addPauses(threads, generations);
  }
  return {
    counted,
    generations: generations
      .filter(({ time, pauses }) => time || pauses.count)
      .map((row) => ({
        ...row,
        triggers: [...row.triggers.values()].sort((a, b) => b.time - a.time),
      })),
  };
}
