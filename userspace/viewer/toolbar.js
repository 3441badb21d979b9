// The search, the folding, the theme and the keyboard's shortcuts.
import { byId, fill, h } from "./dom.js";
import { formatAmount, formatShare } from "./wording.js";

const FRAME_CHOICES = ["own", "folded", "all"];

function describeMatches({ profile, found, figures }) {
  if (!found) return "";
  if (!found.isValid) return "not a regular expression";
  if (!found.total) return "no time matches";
  const share = formatShare(found.total, figures.total);
  if (profile.sides) return `${share} of both captures`;
  return h("data", { value: found.total }, `${formatAmount(profile, found.total)} · ${share}`);
}

export class Toolbar {
  // A diff has no bar of filters.
  constructor(app, flameGraph, filterBar) {
    this.app = app;
    this.flameGraph = flameGraph;
    this.filterBar = filterBar;
    this.search = byId("search");
    this.search.oninput = () => this.setSearch(this.search.value);
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") flameGraph.zoomToMatch(event.shiftKey ? -1 : 1);
    });
    for (const frames of FRAME_CHOICES) {
      byId(`${frames}-frames`).onclick = () => app.change({ frames });
    }
    byId("own-frames").hidden = !app.profile.hasOwnCode;
    byId("theme").onclick = () => app.change({ theme: this.otherTheme }, { amends: true });
    byId("show-help").onclick = () => byId("help").showModal();
    byId("close-help").onclick = () => byId("help").close();
    addEventListener("keydown", (event) => this.onKey(event));
  }

  get otherTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    return (this.app.view.theme || system) === "dark" ? "light" : "dark";
  }

  setSearch(search) {
    this.app.change({ search }, { amends: true });
  }

  // Undoes one thing, the most fleeting first.
  escape() {
    const { view, change } = this.app;
    if (view.func !== null) change({ func: null });
    else if (view.search) this.setSearch("");
    else if (view.inverted && view.invertedZoom.length) change({ invertedZoom: [] });
    else if (view.zoom.length) change({ zoom: [] });
    else this.filterBar?.clear();
  }

  // Otherwise every later key would be typed into it too.
  leaveField(field) {
    if (field.type === "search") {
      field.value = "";
      field.dispatchEvent(new Event("input"));
    }
    field.blur();
  }

  onKey(event) {
    const { view, change } = this.app;
    if (byId("help").open || event.altKey || event.ctrlKey || event.metaKey) return;
    const actions = event.target.matches("input, select")
      ? { Escape: () => this.leaveField(event.target) }
      : {
          "/": () => this.search.select(),
          "?": () => byId("help").showModal(),
          c: () => this.filterBar?.switchClock(),
          f: () => byId("flame-scroller").focus(),
          i: () => this.flameGraph.invert(!view.inverted),
          o: () => change({ frames: view.frames === "own" ? "folded" : "own" }),
          Escape: () => this.escape(),
        };
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  }

  render() {
    const { view } = this.app;
    for (const frames of FRAME_CHOICES) {
      byId(`${frames}-frames`).setAttribute("aria-pressed", view.frames === frames);
    }
    byId("theme").textContent = this.otherTheme === "dark" ? "Dark" : "Light";
    if (this.search.value !== view.search) this.search.value = view.search;
    fill(byId("matches"), describeMatches(this.app));
  }
}
