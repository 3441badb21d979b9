// What the capture is, and what a reader must know before trusting it.
import { byId, fill, h } from "./dom.js";
import { hasState } from "./filter.js";
import { counted, formatCount, formatDuration, shortCommand } from "./wording.js";

const OPEN_NOTICE_COUNT = 3;

function describeProcesses(processes) {
  const own = processes.filter(({ isOtherProgram }) => !isOtherProgram);
  const others = processes.filter(({ isOtherProgram }) => isOtherProgram);
  const programCount = new Set(others.map(({ command }) => command)).size;
  return [
    own.length > 1
      ? counted(own.length, "process", "processes")
      : own[0]?.pid && `pid ${own[0].pid}`,
    programCount && `${counted(programCount, "program")} without Python`,
  ];
}

// One command would misname a page of a whole host. Otherwise the oldest Python started the rest.
function chooseTitle({ processes, services }) {
  const isMixed = processes.length > 1 && processes.some(({ isOtherProgram }) => isOtherProgram);
  if (services.length > 1) return { title: counted(services.length, "service") };
  if (isMixed) return { title: "Several programs" };
  const [first] = processes.toSorted(
    (a, b) => !a.python - !b.python || a.startBootUs - b.startBootUs || a.pid - b.pid,
  );
  return { title: shortCommand(first) || "Profile", command: first.command };
}

function describeRecording(profile) {
  const { kind, durationNs, startUnixMs, sampleHz, feed, callCostNs, processes } = profile;
  const verb = { sampled: "Recorded", traced: "Traced", imported: "Imported stacks" }[kind];
  const start = new Date(startUnixMs).toISOString().slice(0, 19).replace("T", " ");
  const pythons = new Set(processes.map(({ python }) => python).filter(Boolean));
  const samples =
    kind === "sampled" && !profile.isCut
      ? `${counted(profile.cpuSampleCount, "CPU sample")} at `
      : "";
  return [
    durationNs ? `${verb}${kind === "imported" ? " of" : ""} ${formatDuration(durationNs)}` : verb,
    startUnixMs && `${start} UTC`,
    kind !== "traced" && sampleHz && `${samples}${sampleHz} Hz`,
    feed && `${feed} feed`,
    callCostNs && `${formatDuration(callCostNs)} added to each call`,
    pythons.size && `Python ${[...pythons].join(", ")}`,
    ...describeProcesses(processes),
  ].filter(Boolean);
}

export function describeFilters({ exported, states }) {
  const options = [
    ...exported.conditions.map((condition) => `--where ${condition}`),
    exported.pid && `--pid ${exported.pid}`,
    exported.thread && `--thread ${exported.thread}`,
    ...states.map(({ key }, state) => hasState(exported.stateMask, state) && `--state ${key}`),
    ...exported.excludes.map((pattern) => `--exclude ${pattern}`),
    exported.root && `--root ${exported.root}`,
  ].filter(Boolean);
  return (
    options.length > 0 && [
      "Filtered",
      ["This page has only what ", h("code", null, options.join(" ")), " leaves."],
    ]
  );
}

function describeExport(profile) {
  const { hasUnshownTasks, hasUnshownAllocations, exported, kind, rangeRead } = profile;
  const calls = kind === "traced" ? " Call counts are left out, since some would be missing." : "";
  return [
    rangeRead && ["Range", rangeRead],
    describeFilters(profile),
    hasUnshownAllocations && [
      "Memory",
      [
        "For its allocations under these filters, export it with ",
        h("code", null, "--memory"),
        ".",
      ],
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

export function listNotices(notices) {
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

export function renderTitle({ version }, title, hint, remark) {
  document.title = `${title} · pitviper`;
  fill(byId("title"), h("bdi", { title: hint }, title));
  byId("recording").textContent = byId("recording").title = remark;
  byId("brand").title = `pitviper ${version}`;
}

export function renderHeading(profile) {
  const { title, command = title } = chooseTitle(profile);
  renderTitle(profile, title, command, describeRecording(profile).join(" · "));
  renderNotices(profile);
}

// A link to each panel that is out of sight at first. An anchor would change the address.
export function renderJumps() {
  fill(
    byId("jumps"),
    [...document.querySelectorAll("[data-jump]:not([hidden])")].map((panel) =>
      h(
        panel.matches(".of-time") ? "button.link.of-time" : "button.link",
        { type: "button", onclick: () => panel.scrollIntoView() },
        panel.dataset.jump,
      ),
    ),
  );
}
