// The verdict on each incident, which no filter changes.
import { byId, fill, h } from "./dom.js";
import { windowAround } from "./time_window.js";

const OPEN_FRAME_COUNT = 4;

function listFrames(frames) {
  const rows = frames.map((frame) => h("bdi.frame", null, frame));
  const rest = rows.slice(OPEN_FRAME_COUNT);
  return [
    rows.slice(0, OPEN_FRAME_COUNT),
    rest.length > 0 && h("details", null, h("summary", null, `${rest.length} more`), rest),
  ];
}

function describeFact({ label, text, frames }) {
  const content = h("dd", null, h("bdi", null, text), listFrames(frames));
  return h(frames.length ? "div.stack" : "div", null, h("dt", null, label), content);
}

// Of an incident or a slow request. Its button chooses its range, and charts its thread.
export function describeVerdict({ profile, change }, verdict, isOpen, reveals = false) {
  const { headline, facts, fromNs, toNs, thread } = verdict;
  const onclick = () => {
    change({ range: [fromNs, toNs], chart: thread, ...(reveals && windowAround(fromNs, toNs)) });
    if (reveals) byId("timeline").scrollIntoView({ block: "nearest" });
  };
  const button =
    profile.hasTimeline &&
    fromNs < toNs &&
    h("button.link", { type: "button", "data-range": [fromNs, toNs], onclick }, "Select");
  return h(
    "details",
    { open: isOpen ? "" : null },
    h("summary", null, h("bdi", null, headline), button),
    h("dl", null, facts.map(describeFact)),
  );
}

export class IncidentsPanel {
  constructor(app) {
    this.app = app;
    byId("incidents").hidden = false;
    fill(
      byId("incidents"),
      app.profile.incidents.map((incident, index) => describeVerdict(app, incident, !index)),
    );
  }

  render() {
    for (const button of byId("incidents").querySelectorAll("[data-range]")) {
      button.disabled = button.dataset.range === `${this.app.view.range}`;
    }
  }
}
