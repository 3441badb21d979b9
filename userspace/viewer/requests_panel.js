// Each endpoint's count and percentiles, and the verdicts on the slowest requests.
import { byId, fill, h, remembering } from "./dom.js";
import { describeVerdict } from "./incidents_panel.js";
import { compareTexts, figureColumn, Table } from "./table.js";
import { amountOf, countOf, estimateTag } from "./widgets.js";

const FIRST_REQUEST_COUNT = 10;
const SLOWEST_COUNT = 5;

function requestColumns({ profile, change }) {
  const timeColumn = (key, title) => figureColumn(key, title, (ns) => amountOf(profile, ns));
  // One whose requests were too brief for any sample has no time to filter to.
  const link = ({ name }) => {
    const endpoint = profile.labelTexts.indexOf(name);
    const onclick = () => change({ endpoints: [endpoint] });
    const text = h("bdi.name", null, name);
    return endpoint > 0 ? h("button.function", { onclick }, text) : text;
  };
  return [
    { key: "name", title: "Endpoint", cell: link, compare: (a, b) => compareTexts(a.name, b.name) },
    figureColumn("count", "Requests", countOf),
    timeColumn("time", "In all"),
    ...["p50", "p90", "p99"].map((key) => timeColumn(key, key)),
    timeColumn("max", "Longest"),
  ];
}

export class RequestsPanel {
  constructor(app) {
    this.app = app;
    this.table = new Table(app, "request", FIRST_REQUEST_COUNT);
    this.columns = requestColumns(app);
    this.redraw = remembering(() => this.draw());
    byId("requests").hidden = false;
    fill(byId("request-tags"), estimateTag(app.profile, "requests", "some were not counted"));
  }

  render() {
    this.redraw(`${this.app.view.endpoints}`, this.table.order);
  }

  draw() {
    const { profile, view } = this.app;
    const chosen = view.endpoints.map((endpoint) => profile.labelTexts[endpoint]);
    const isChosen = (name) => !chosen.length || chosen.includes(name);
    const slowest = profile.requests.slowest.filter(({ endpoint }) => isChosen(endpoint));

    this.table.draw(this.columns, profile.requests.endpoints, {
      usualKey: "time",
      isKept: chosen.length > 0 && (({ name }) => isChosen(name)),
      emptyText: "No request to a known framework ended meanwhile.",
    });
    fill(
      byId("slowest"),
      slowest
        .slice(0, SLOWEST_COUNT)
        .map((request, rank) => describeVerdict(this.app, request, !rank, true)),
      !slowest.length && h("p.remark", null, "None was seen."),
    );
  }
}
