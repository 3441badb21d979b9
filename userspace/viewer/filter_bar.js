// The clocks, the total, and a chip for each chosen filter.
import { byId, fill, h } from "./dom.js";
import { clockMaskOf, hasState } from "./filter.js";
import { isExactly } from "./groups.js";
import { listedThreads } from "./view_state.js";
import { counted, formatAmount, formatMoment, threadTitle } from "./wording.js";

// Each has its button, its hint, and the words after the total.
const CLOCK_WORDS = {
  busy: ["Busy", "All but idle and parked time (c)", "of busy time"],
  wall: ["Wall", "Time in all states (c)", "of wall time"],
  cpu: ["CPU", "Time on a CPU, with GC (c)", "of CPU time"],
  task: ["Task", null, "of task time"],
  live: ["Live", "Bytes that were alive at the end", "alive at the end"],
  peak: ["Peak", "Bytes that were alive at the peak", "alive at the peak"],
  allocated: ["Allocated", "All bytes that were allocated", "allocated"],
};

function nameChosenThreads(profile, view) {
  const threads = listedThreads(profile, view);
  const find = (groups) =>
    groups.length > 1 && groups.find((group) => isExactly(group.threads, view.threads));
  const [process, service] = [find(profile.processGroups), find(profile.services)];
  if (threads.length === 1) return threadTitle(profile, profile.threads[threads[0]]);
  if (process) return `${process.name} · ${process.place}`;
  return service ? `service ${service.name}` : counted(threads.length, "thread");
}

export class FilterBar {
  constructor(app) {
    const { clockChoices } = app.profile;
    this.app = app;
    byId("clocks").hidden = clockChoices.length === 1;
    fill(
      byId("clocks"),
      clockChoices.map((clock) => {
        const [text, title] = CLOCK_WORDS[clock];
        const onclick = () => this.setClock(clock);
        return h("button", { type: "button", id: `${clock}-clock`, title, onclick }, text);
      }),
    );
  }

  // A chosen wait would leave nothing on the CPU clock.
  setClock(clock) {
    const states = this.app.view.states.filter((state) => hasState(clockMaskOf(clock), state));
    this.app.change({ clock, states });
  }

  switchClock() {
    const { profile, view } = this.app;
    const { clockChoices } = profile;
    this.setClock(clockChoices[(clockChoices.indexOf(view.clock) + 1) % clockChoices.length]);
  }

  clear() {
    this.app.change({ threads: [], endpoints: [], states: [], range: null });
  }

  chips() {
    const { profile, view, change } = this.app;
    const { threads, endpoints, states, range } = view;
    const chip = (key, text, cleared) =>
      h(
        "button.chip",
        { "data-key": key, title: `Remove: ${text}`, onclick: () => change({ [key]: cleared }) },
        h("bdi", null, text),
      );
    const moment = (ns) => formatMoment(ns, (range[1] - range[0]) / 100);
    return [
      threads.length > 0 && chip("threads", nameChosenThreads(profile, view), []),
      endpoints.length > 0 &&
        chip("endpoints", endpoints.map((at) => profile.labelTexts[at]).join(", "), []),
      states.length > 0 &&
        chip("states", states.map((state) => profile.states[state].label).join(", "), []),
      range && chip("range", range.map(moment).join(" to "), null),
    ];
  }

  render() {
    const { profile, figures, view } = this.app;
    const threads = figures.measuredStates.filter(
      (times, thread) => figures.filter.hasThread[thread] && times.some(Boolean),
    );
    const named = profile.measure || (profile.clocks !== "unstated" && view.clock);

    for (const clock of profile.clockChoices) {
      byId(`${clock}-clock`).setAttribute("aria-pressed", view.clock === clock);
    }
    fill(
      byId("total"),
      h("data", { value: figures.total }, formatAmount(profile, figures.total)),
      named && ` ${CLOCK_WORDS[named][2]}`,
      threads.length > 1 && ` in ${counted(threads.length, "thread")}`,
    );
    fill(byId("chips"), this.chips());
  }
}
