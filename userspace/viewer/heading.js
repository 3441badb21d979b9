// What the capture is, and what a reader must know before trusting it.
import { byId, fill, h } from "./dom.js";
import { hasState } from "./filter.js";
import { counted, formatCount, formatDuration } from "./wording.js";

const OPEN_NOTICE_COUNT = 3;

function describeRecording(profile) {
  const { kind, durationNs, startUnixMs, sampleHz, feed, callCostNs, processes } = profile;
  const verb = { sampled: "Recorded", traced: "Traced", imported: "Imported stacks" }[kind];
  const start = new Date(startUnixMs).toISOString().slice(0, 19).replace("T", " ");
  const pythons = new Set(processes.map(({ python }) => python).filter(Boolean));
  const samples = kind === "sampled" ? `${counted(profile.cpuSampleCount, "CPU sample")} at ` : "";
  return [
    durationNs ? `${verb}${kind === "imported" ? " of" : ""} ${formatDuration(durationNs)}` : verb,
    startUnixMs && `${start} UTC`,
    kind !== "traced" && sampleHz && `${samples}${sampleHz} Hz`,
    feed && `${feed} feed`,
    callCostNs && `${formatDuration(callCostNs)} added to each call`,
    pythons.size && `Python ${[...pythons].join(", ")}`,
    processes.length > 1
      ? counted(processes.length, "process", "processes")
      : processes[0].pid && `pid ${processes[0].pid}`,
  ].filter(Boolean);
}

function describeExport({ hasUnshownTasks, exported, states, kind }) {
  const options = [
    exported.pid && `--pid ${exported.pid}`,
    exported.thread && `--thread ${exported.thread}`,
    ...states.map(({ key }, state) => hasState(exported.stateMask, state) && `--state ${key}`),
    ...exported.excludes.map((pattern) => `--exclude ${pattern}`),
    exported.root && `--root ${exported.root}`,
  ].filter(Boolean);
  const calls = kind === "traced" ? " Call counts are left out, since some would be missing." : "";
  return [
    options.length && [
      "Filtered",
      ["This page has only what ", h("code", null, options.join(" ")), " leaves."],
    ],
    hasUnshownTasks && [
      "Tasks",
      [
        "This capture has asyncio tasks. For them, export it with ",
        h("code", null, "--tasks"),
        ".",
      ],
    ],
    exported.isFolded && [
      "Folded",
      `Plumbing, and frames under 1%, count as their caller's self time.${calls}`,
    ],
  ].filter(Boolean);
}

function listNotices(notices) {
  const rows = notices.map(([label, text]) => [h("dt", null, label), h("dd", null, text)]);
  return rows.length > 0 && h("dl", null, rows);
}

// Many would push the profile out of sight. What the export left out is never tucked away.
function renderNotices(profile) {
  const { losses, notes } = profile;
  const ofExport = describeExport(profile);
  const ofCapture = [
    ...losses.map(({ cause, count, explanation }) => [
      "Lost",
      [`${formatCount(count)} × `, h("code", null, cause), explanation && `: ${explanation}`],
    ]),
    ...notes.map((note) => ["Note", note]),
  ];
  const lostCount = losses.reduce((sum, { count }) => sum + count, 0);
  const counts = [
    lostCount && counted(lostCount, "loss", "losses"),
    notes.length && counted(notes.length, "note"),
  ];
  const summary = h("summary", null, `This capture has ${counts.filter(Boolean).join(" and ")}`);

  byId("notices").hidden = !ofExport.length && !ofCapture.length;
  fill(
    byId("notices"),
    ofCapture.length <= OPEN_NOTICE_COUNT
      ? listNotices([...ofExport, ...ofCapture])
      : [listNotices(ofExport), h("details", null, summary, listNotices(ofCapture))],
  );
}

export function renderHeading(profile) {
  const { command } = profile.processes[profile.threads[profile.threadOrder[0]].process];
  const title = command.replace(/^[^ ]*\//, "") || "Profile";
  document.title = `${title} · pitviper`;
  fill(byId("title"), h("bdi", { title: command }, title));
  byId("recording").textContent = describeRecording(profile).join(" · ");
  byId("brand").title = `pitviper ${profile.version}`;
  renderNotices(profile);
}
