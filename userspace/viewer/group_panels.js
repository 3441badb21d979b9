// The rankings of endpoints, services and processes.
import { byId, fill } from "./dom.js";
import { forEachRowInRange } from "./filter.js";
import { rankByStates } from "./groups.js";
import { FIRST_RANKED_COUNT, longestBar, MORE_RANKED_COUNT, rankedRow } from "./ranking.js";
import { moreButton } from "./widgets.js";
import { formatCount } from "./wording.js";

class GroupsPanel {
  constructor(app, kind) {
    this.app = app;
    this.kind = kind;
    this.shownCount = FIRST_RANKED_COUNT;
    byId(`${kind}-list`).parentElement.hidden = false;
  }

  render() {
    const { filter } = this.app.figures;
    const rows = this.rows();
    const timesOfEach = rows.map(({ times }) => times);
    const longest = longestBar(timesOfEach, filter);
    const draw = (key) => rankedRow(this.app, { ...rows[key], key, kind: this.kind }, longest);

    byId(`${this.kind}-count`).textContent = formatCount(rows.length);
    fill(
      byId(`${this.kind}-list`),
      rankByStates(timesOfEach, filter).slice(0, this.shownCount).map(draw),
      moreButton(rows.length - this.shownCount, MORE_RANKED_COUNT, () => {
        this.shownCount += MORE_RANKED_COUNT;
        this.render();
      }),
    );
  }
}

export class ProcessesPanel extends GroupsPanel {
  constructor(app, kind, groups) {
    super(app, kind);
    this.groups = groups;
  }

  rows() {
    const { profile, figures } = this.app;
    return this.groups.map((group) => {
      const times = new Float64Array(profile.states.length);
      for (const thread of group.threads) {
        figures.measuredStates[thread]?.forEach((time, state) => {
          times[state] += time;
        });
      }
      const has = figures.filter.hasThread;
      return { ...group, times, field: "threads", members: group.threads, has };
    });
  }
}

export class EndpointsPanel extends GroupsPanel {
  constructor(app) {
    super(app, "endpoint");
  }

  rows() {
    const { profile, figures } = this.app;
    const { hasThread, hasEndpoint, rows } = figures.filter;
    const sums = profile.labelTexts.map(() => new Float64Array(profile.states.length));
    forEachRowInRange(figures.filter, (row, time) => {
      if (hasThread[rows.thread[row]]) sums[rows.endpoint[row]][rows.state[row]] += time;
    });
    return profile.endpoints.map((endpoint) => ({
      name: profile.labelTexts[endpoint],
      place: "",
      title: profile.labelTexts[endpoint],
      times: sums[endpoint],
      field: "endpoints",
      members: [endpoint],
      has: hasEndpoint,
    }));
  }
}
