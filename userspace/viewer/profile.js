// Reads the data that userspace/formats/html_data.c wrote into the page.
import { remembering } from "./dom.js";
import { describeCode } from "./folding.js";
import { findProcessGroups, findServices } from "./groups.js";
import { scaleSamples } from "./scaling.js";
import { findSegmentKinds } from "./segment_kinds.js";
import { buildStackTree, findStacks } from "./stack_tree.js";

// The values are those of capture.proto. The last two kinds are the viewer's own.
export const Kind = {
  python: 0,
  named: 1,
  gc: 2,
  native: 3,
  kernel: 4,
  builtin: 5,
  task: 6,
  region: 7,
  wait: -1,
  root: -2,
};
export const State = { cpu: 0, gc: 1, idle: 2, parked: 3, runqueue: 8, awaiting: 10 };
export const CPU_STATE_MASK = (1 << State.cpu) | (1 << State.gc);
export const BUSY_STATE_MASK = ~((1 << State.idle) | (1 << State.parked) | (1 << State.awaiting));
export const MEASURES = ["live", "peak", "allocated"];
export const UNKNOWN_GENERATION = 3;

function readNodes(data, rootFunction) {
  const func = new Int32Array(data.nodeFunction);
  const parent = new Int32Array(data.nodeParentDistance);
  for (let node = 0; node < parent.length; node++) parent[node] = node - parent[node];
  func[0] = rootFunction;
  return { parent, func, line: new Int32Array(data.nodeLine) };
}

// Each is 0 for none. A page that has no such label lacks its column.
function readLabels(data, table, rowCount) {
  const column = (label) => new Int32Array(data[table + label] ?? new Int32Array(rowCount));
  return { endpoint: column("Endpoint"), peer: column("Peer"), holder: column("Holder") };
}

function readAllocations(data) {
  const count = data.allocationThread.length;
  return {
    thread: new Int32Array(data.allocationThread),
    lineNode: new Int32Array(data.allocationNode),
    state: new Uint8Array(count),
    live: new Float64Array(data.allocationLive),
    peak: new Float64Array(data.allocationPeak),
    allocated: new Float64Array(data.allocationAllocated),
    ...readLabels(data, "allocation", count),
  };
}

function readSamples(data) {
  return {
    thread: new Int32Array(data.sampleThread),
    lineNode: new Int32Array(data.sampleNode),
    state: new Uint8Array(data.sampleState),
    time: new Float64Array(data.sampleTime),
    generation: new Uint8Array(data.sampleGeneration),
    calls: new Float64Array(data.sampleCalls),
    resumes: new Float64Array(data.sampleResumes),
    longestCall: new Float64Array(data.sampleLongestCall),
    waits: new Float64Array(data.sampleWaits),
    longestWait: new Float64Array(data.sampleLongestWait),
    carriedWait: new Float64Array(data.sampleCarriedWait),
    ...readLabels(data, "sample", data.sampleThread.length),
    spawned: new Float64Array(data.sampleSpawned ?? []),
    // The rest are empty unless the page scales for itself.
    account: new Uint8Array(data.sampleAccount ?? []),
    weight: new Float64Array(data.sampleWeight ?? []),
    durationRow: new Int32Array(data.sampleDurationRow ?? []),
    isExcluded: new Uint8Array(data.sampleIsExcluded ?? []),
    taskPart: new Int32Array(data.sampleTaskPart ?? []),
  };
}

// A segment at the root is not drawn: the export left it out, but scaling needs its figures.
function readSegments(data, threadCount) {
  const thread = new Int32Array(data.segmentThread);
  const time = new Float64Array(data.segmentDurationNs);
  const startNs = new Float64Array(data.segmentGapNs);
  const threadEndNs = new Float64Array(threadCount);
  for (let row = 0; row < thread.length; row++) {
    startNs[row] += threadEndNs[thread[row]];
    threadEndNs[thread[row]] = startNs[row] + time[row];
  }
  return {
    thread,
    lineNode: new Int32Array(data.segmentNode),
    state: new Uint8Array(data.segmentState),
    time,
    generation: new Uint8Array(thread.length).fill(UNKNOWN_GENERATION),
    row: new Int32Array(data.segmentRow ?? []),
    weight: new Float64Array(data.segmentWeight ?? []),
    ...(!data.about.scaling && readLabels(data, "segment", thread.length)),
    startNs,
    threadEndNs,
    endNs: threadEndNs.reduce((a, b) => Math.max(a, b), data.about.durationNs),
  };
}

// By thread and state, in the whole capture.
function sumWholeStates({ threads, states }, samples) {
  const sums = threads.map(() => new Float64Array(states.length));
  (samples.measuredTime ?? samples.time).forEach((time, row) => {
    if (samples.lineNode[row]) sums[samples.thread[row]][samples.state[row]] += time;
  });
  return sums;
}

// A recording's samples come raw. Their times start as those of all threads and the whole range.
function withTimes(samples, { scaling }, threadCount) {
  if (!scaling) return samples;
  const raw = { samples: { ...samples, rawTime: samples.time }, scaling };
  return scaleSamples(raw, new Uint8Array(threadCount).fill(1), null);
}

export function standIn(kind, name, state) {
  return { kind, name, state, file: "", shortFile: "", line: 0 };
}

export function readProfile(data) {
  const { about } = data;
  const functions = [
    ...about.functions,
    ...about.states.map(({ frame, key }) => standIn(Kind.wait, frame, key)),
    standIn(Kind.root, "all"),
  ];
  const kinds = Int8Array.from(functions, ({ kind }) => kind);
  const lineNodes = readNodes(data, functions.length - 1);
  // Unlisted threads have only a part in the pools of scaling. They are numbered after the others.
  const everyThread = [...about.threads, ...about.unlistedThreads];
  const samples = withTimes(readSamples(data), about, everyThread.length);
  const segments = readSegments(data, everyThread.length);
  const hasTimeline = segments.lineNode.some(Boolean);
  const allocations = data.allocationThread && readAllocations(data);
  const rowTables = [samples, !about.scaling && segments, allocations].filter(Boolean);
  const isOnTaskClock = about.opensWith.clock === "task";
  const tree = buildStackTree(lineNodes, kinds, about.functions.length, rowTables);
  const incident = hasTimeline && about.incidents.find(({ fromNs, toNs }) => fromNs < toNs);
  const hasBothClocks = about.clocks === "both" && !isOnTaskClock;
  const processGroups = findProcessGroups(about, everyThread);
  const usedEndpoints = new Set([...samples.endpoint, ...(allocations?.endpoint ?? [])]);

  return {
    ...about,
    ...describeCode(functions, tree),
    opensWith: { ...about.opensWith, range: incident ? `${incident.fromNs},${incident.toNs}` : "" },
    functions,
    kinds,
    lineNodes,
    samples,
    segments,
    segmentKinds: remembering(() => findSegmentKinds(segments)),
    allocations,
    countsBytes: Boolean(about.measure),
    firstWaitFunction: about.functions.length,
    tree: { ...tree, ...findStacks(tree, kinds, isOnTaskClock) },
    isOnTaskClock,
    wholeStates: sumWholeStates(about, samples),
    processGroups,
    services: findServices(about, processGroups),
    endpoints: [...usedEndpoints].filter(Boolean),
    everyThread,
    hasTimeline,
    hasCalls: about.kind === "traced" && !about.exported.isFolded && !about.isCut,
    clockChoices: [
      ...(hasBothClocks ? ["busy", "wall", "cpu"] : [about.opensWith.clock]),
      ...(allocations ? MEASURES : []),
    ],
    hasStates:
      !about.measure &&
      (about.kind !== "imported" || samples.state.some((state) => state !== State.cpu)),
  };
}

// As analysis/memory_view.c does, it puts bytes in the place of time, so that the panels need not care.
export function inBytes(profile, measure) {
  const { allocations } = profile;
  return {
    ...profile,
    samples: { ...allocations, time: allocations[measure], isExcluded: [] },
    scaling: null,
    measure,
    countsBytes: true,
    clocks: "unstated",
    estimated: ["functions"],
    hasCalls: false,
    hasStates: false,
  };
}
