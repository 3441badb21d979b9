// Reads the data that userspace/formats/html_data.c wrote into the page.
import { scaleSamples } from "./scaling.js";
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
export const State = { cpu: 0, gc: 1, idle: 2, awaiting: 10 };
export const CPU_STATE_MASK = (1 << State.cpu) | (1 << State.gc);
export const UNKNOWN_GENERATION = 3;

function decompress(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function readNodes(data, rootFunction) {
  const func = Int32Array.from(data.nodeFunction);
  const parent = Int32Array.from(data.nodeParentDistance);
  for (let node = 0; node < parent.length; node++) parent[node] = node - parent[node];
  func[0] = rootFunction;
  return { parent, func, line: Int32Array.from(data.nodeLine) };
}

function readSamples(data) {
  return {
    thread: Int32Array.from(data.sampleThread),
    lineNode: Int32Array.from(data.sampleNode),
    state: Uint8Array.from(data.sampleState),
    time: Float64Array.from(data.sampleTime),
    generation: Uint8Array.from(data.sampleGeneration),
    calls: Float64Array.from(data.sampleCalls),
    resumes: Float64Array.from(data.sampleResumes),
    spawned: Float64Array.from(data.sampleSpawned ?? []),
    // The rest are empty unless the page scales for itself.
    account: Uint8Array.from(data.sampleAccount ?? []),
    weight: Float64Array.from(data.sampleWeight ?? []),
    durationRow: Int32Array.from(data.sampleDurationRow ?? []),
    isExcluded: Uint8Array.from(data.sampleIsExcluded ?? []),
    taskPart: Int32Array.from(data.sampleTaskPart ?? []),
  };
}

// A segment at the root is not drawn: the export left it out, but scaling needs its figures.
function readSegments(data, threadCount) {
  const thread = Int32Array.from(data.segmentThread);
  const time = Float64Array.from(data.segmentDurationNs);
  const startNs = Float64Array.from(data.segmentGapNs);
  const threadEndNs = new Float64Array(threadCount);
  for (let row = 0; row < thread.length; row++) {
    startNs[row] += threadEndNs[thread[row]];
    threadEndNs[thread[row]] = startNs[row] + time[row];
  }
  return {
    thread,
    lineNode: Int32Array.from(data.segmentNode),
    state: Uint8Array.from(data.segmentState),
    time,
    generation: new Uint8Array(thread.length).fill(UNKNOWN_GENERATION),
    row: Int32Array.from(data.segmentRow ?? []),
    weight: Float64Array.from(data.segmentWeight ?? []),
    startNs,
    threadEndNs,
    endNs: threadEndNs.reduce((a, b) => Math.max(a, b), data.about.durationNs),
  };
}

// Most CPU first, in the whole capture, so that no filter moves a thread from under the pointer.
function rankThreads(threads, samples) {
  const ranked = threads.map((_, index) => ({ index, cpu: 0, wall: 0 }));
  (samples.measuredTime ?? samples.time).forEach((time, row) => {
    if (!samples.lineNode[row]) return;
    ranked[samples.thread[row]].wall += time;
    if (samples.state[row] <= State.gc) ranked[samples.thread[row]].cpu += time;
  });
  return ranked.sort((a, b) => b.cpu - a.cpu || b.wall - a.wall).map(({ index }) => index);
}

// A recording's samples come raw. Their times start as those of all threads and the whole range.
function withTimes(samples, { scaling }, threadCount) {
  if (!scaling) return samples;
  const raw = { samples: { ...samples, rawTime: samples.time }, scaling };
  return scaleSamples(raw, new Uint8Array(threadCount).fill(1), null);
}

function standIn(kind, name, state) {
  return { kind, name, state, file: "", shortFile: "", line: 0 };
}

export async function loadProfile(base64) {
  const data = await decompress(base64);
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
  const rowTables = about.scaling ? [samples] : [samples, segments];
  const isOnTaskClock = about.opensWith.clock === "task";
  const tree = buildStackTree(lineNodes, kinds, about.functions.length, rowTables);
  const incident = hasTimeline && about.incidents.find(({ fromNs, toNs }) => fromNs < toNs);

  return {
    ...about,
    opensWith: { ...about.opensWith, range: incident ? `${incident.fromNs},${incident.toNs}` : "" },
    functions,
    kinds,
    lineNodes,
    samples,
    segments,
    tree: { ...tree, ...findStacks(tree, kinds, isOnTaskClock) },
    isOnTaskClock,
    threadOrder: rankThreads(about.threads, samples),
    everyThread,
    hasTimeline,
    hasCalls: about.kind === "traced" && !about.exported.isFolded && !about.isCut,
    hasBothClocks: about.clocks === "both" && !isOnTaskClock,
    hasStates: about.kind !== "imported" || samples.state.some((state) => state !== State.cpu),
  };
}
