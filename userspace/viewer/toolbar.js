// The controls that apply to the whole page, the chosen filters, and the keyboard's shortcuts.
import { byId, fill, h } from "./dom.js";
import { hasState } from "./filter.js";
import { CPU_STATE_MASK } from "./profile.js";
import { listedThreads } from "./view_state.js";
import { counted, formatAmount, formatMoment, formatShare, threadName } from "./wording.js";

function describeMatches({ profile, found, figures }) {
  if (!found) return "";
  if (!found.isValid) return "not a regular expression";
  if (!found.total) return "no time matches";
  const share = formatShare(found.total, figures.total);
  return h("data", { value: found.total }, `${formatAmount(profile, found.total)} · ${share}`);
}

export class Toolbar {
  constructor(app, flameGraph) {
    this.app = app;
    this.flameGraph = flameGraph;
    this.search = byId("search");
    this.search.oninput = () =>
      app.change({ search: this.search.value }, { amends: Boolean(app.view.search) });
    this.search.addEventListener("keydown", ({ key, shiftKey }) => {
      if (key === "Enter") flameGraph.zoomToMatch(shiftKey ? -1 : 1);
    });
    byId("clocks").hidden = !app.profile.hasBothClocks;
    byId("wall-clock").onclick = () => this.setClock("wall");
    byId("cpu-clock").onclick = () => this.setClock("cpu");
    byId("theme").onclick = () => app.change({ theme: this.otherTheme }, { amends: true });
    byId("show-help").onclick = () => byId("help").showModal();
    byId("close-help").onclick = () => byId("help").close();
    addEventListener("keydown", (event) => this.onKey(event));
  }

  get otherTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    return (this.app.view.theme || system) === "dark" ? "light" : "dark";
  }

  // A chosen wait would leave nothing on the CPU clock.
  setClock(clock) {
    const isOnClock = (state) => clock === "wall" || hasState(CPU_STATE_MASK, state);
    this.app.change({ clock, states: this.app.view.states.filter(isOnClock) });
  }

  // Undoes one thing, the most fleeting first.
  escape() {
    const { view, change } = this.app;
    if (view.func !== null) change({ func: null });
    else if (view.search) change({ search: "" });
    else if (view.zoom.length) change({ zoom: [] });
    else change({ threads: [], states: [], range: null });
  }

  onKey(event) {
    const { view, profile } = this.app;
    const isTyping = event.target instanceof HTMLInputElement;
    if (isTyping || byId("help").open || event.altKey || event.ctrlKey || event.metaKey) return;
    const action = {
      "/": () => this.search.select(),
      "?": () => byId("help").showModal(),
      c: () => profile.hasBothClocks && this.setClock(view.clock === "cpu" ? "wall" : "cpu"),
      f: () => byId("flame-scroller").focus(),
      i: () => this.flameGraph.invert(!view.inverted),
      Escape: () => this.escape(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  chips() {
    const { profile, view, change } = this.app;
    const { states, range } = view;
    const threads = listedThreads(profile, view);
    const chip = (key, text, cleared) =>
      h(
        "button.chip",
        { "data-key": key, title: "Remove this filter", onclick: () => change({ [key]: cleared }) },
        h("bdi", null, text),
      );
    const moment = (ns) => formatMoment(ns, (range[1] - range[0]) / 100);
    return [
      threads.length === 1 && chip("threads", threadName(profile.threads[threads[0]]), []),
      threads.length !== 1 &&
        view.threads.length > 0 &&
        chip("threads", counted(threads.length, "thread"), []),
      states.length > 0 &&
        chip("states", states.map((state) => profile.states[state].label).join(", "), []),
      range && chip("range", range.map(moment).join(" to "), null),
    ];
  }

  render() {
    const { profile, figures, view } = this.app;
    const threadCount = (view.threads.length ? listedThreads(profile, view) : profile.threads)
      .length;
    const clock = ` of ${view.clock === "cpu" ? "CPU" : view.clock} time`;
    const namesClock = profile.clocks !== "unstated";

    byId("wall-clock").setAttribute("aria-pressed", view.clock === "wall");
    byId("cpu-clock").setAttribute("aria-pressed", view.clock === "cpu");
    byId("theme").textContent = this.otherTheme === "dark" ? "Dark" : "Light";
    if (this.search.value !== view.search) this.search.value = view.search;
    fill(byId("matches"), describeMatches(this.app));
    fill(
      byId("total"),
      h("data", { value: figures.total }, formatAmount(profile, figures.total)),
      namesClock && clock,
      threadCount > 1 && ` in ${counted(threadCount, "thread")}`,
    );
    fill(byId("chips"), this.chips());
  }
}
