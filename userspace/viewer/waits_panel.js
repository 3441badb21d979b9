// Waits by the application's line, peer and holder, by the rules of analysis/waits.c.
import { byId, h, remembering } from "./dom.js";
import { forEachRow } from "./filter.js";
import { findOwnLineNodes } from "./folding.js";
import { State } from "./profile.js";
import { compareTexts, figureColumn, Table, tableRow } from "./table.js";
import { amountOf, countOf, functionLink, swatch } from "./widgets.js";
import { formatShare } from "./wording.js";

const FIRST_WAIT_COUNT = 10;
const LISTED_HOLDER_COUNT = 3;
const HOLDER_MIN_SHARE = 0.05;

function isWait(state) {
  return state > State.parked && state !== State.runqueue;
}

export function hasWaits({ samples }) {
  return samples.state.some((state, row) => isWait(state) && samples.lineNode[row] > 0);
}

// Only a wait's end tells its holder, so each takes its part of the time that has none.
function carryToHolders(sum) {
  const parts = [...sum.holders.values()];
  const total = (key) => parts.reduce((all, part) => all + part[key], 0);
  const share = Math.min(1, (sum.time - total("time")) / (total("carried") || 1));
  for (const [holder, { time, carried }] of sum.holders) {
    sum.holders.set(holder, time + carried * share);
  }
}

// Neither counts nor lengths are kept by time.
function sumWaits({ labelTexts, states }, filter, { places, placeOfLineNode }) {
  const { state, peer, holder, lineNode, waits, longestWait, carriedWait } = filter.rows;
  const sums = new Map();
  forEachRow(filter, (row, time) => {
    if (!isWait(state[row])) return;
    const place = placeOfLineNode[lineNode[row]];
    const key = (place * states.length + state[row]) * labelTexts.length + peer[row];
    let sum = sums.get(key);
    if (!sum) {
      const { func, line } = places[place];
      sum = {
        func,
        line,
        state: state[row],
        peer: peer[row],
        time: 0,
        count: 0,
        longest: 0,
        holders: null,
      };
      sums.set(key, sum);
    }
    const longest = filter.range ? 0 : longestWait[row];
    sum.time += time;
    sum.count += filter.range ? 0 : waits[row];
    sum.longest = Math.max(sum.longest, longest);
    if (!holder[row]) return;
    sum.holders ??= new Map();
    const part = sum.holders.get(holder[row]) ?? { time: 0, carried: 0 };
    part.time += time;
    part.carried += filter.range ? 0 : carriedWait[row];
    sum.holders.set(holder[row], part);
  });
  for (const sum of sums.values()) {
    sum.count = sum.longest && (sum.count || 1);
    if (sum.holders) carryToHolders(sum);
  }
  return [...sums.values()];
}

// Numbers the application's lines at which some row waits. A trace has only functions.
function findWaitPlaces(profile) {
  const { lineNodes, kind, samples, segments } = profile;
  const ownLineNodes = findOwnLineNodes(profile);
  const placeOfLineNode = new Int32Array(ownLineNodes.length).fill(-1);
  const [numbers, places] = [new Map(), []];
  for (const { state, lineNode } of [samples, segments]) {
    for (let row = 0; row < state.length; row++) {
      if (!isWait(state[row]) || placeOfLineNode[lineNode[row]] >= 0) continue;
      const node = ownLineNodes[lineNode[row]];
      const [func, line] = [lineNodes.func[node], kind === "traced" ? 0 : lineNodes.line[node]];
      const key = `${func}:${line}`;
      if (!numbers.has(key)) numbers.set(key, places.push({ func, line }) - 1);
      placeOfLineNode[lineNode[row]] = numbers.get(key);
    }
  }
  return { places, placeOfLineNode };
}

function waitColumns(app) {
  const { profile } = app;
  const text = (key, title, textOf, cell) => ({
    key,
    title,
    cell,
    compare: (a, b) => compareTexts(textOf(a), textOf(b)),
  });
  const timeColumn = (key, title) => figureColumn(key, title, (ns) => amountOf(profile, ns));
  const peerOf = ({ peer }) => profile.labelTexts[peer];
  const stateOf = ({ state }) => profile.states[state];
  return [
    text(
      "name",
      "Where",
      ({ func }) => profile.functions[func].name,
      ({ func, line }) => functionLink(app, func, line),
    ),
    text("peer", "On", peerOf, (row) => h("bdi.peer", { title: peerOf(row) }, peerOf(row))),
    text(
      "state",
      "State",
      (row) => stateOf(row).label,
      (row) => [swatch(stateOf(row).key), stateOf(row).label],
    ),
    timeColumn("time", "Time"),
    figureColumn("count", "Count", countOf),
    timeColumn("longest", "Longest"),
  ];
}

export class WaitsPanel {
  constructor(app) {
    const places = findWaitPlaces(app.profile);
    this.app = app;
    this.table = new Table(app, "wait", FIRST_WAIT_COUNT);
    this.columns = waitColumns(app);
    this.rowsFor = remembering(({ filter }) => sumWaits(app.profile, filter, places));
    this.redraw = remembering((figures, found) => this.draw(figures, found));
    byId("waits").hidden = false;
  }

  render() {
    this.redraw(this.app.figures, this.app.found, this.table.order);
  }

  draw(figures, found) {
    this.table.draw(this.columns, this.rowsFor(figures), {
      usualKey: "time",
      isKept: found && (({ func }) => found.isMatch[func]),
      rowsOf: (row) => [
        tableRow("tr.wait", this.columns, ({ cell }) => cell(row)),
        ...this.holderRows(row),
      ],
      emptyText: "No wait is on this clock and matches the search and the filters.",
    });
  }

  holderRows({ holders, time }) {
    return [...(holders ?? [])]
      .filter(([, held]) => held >= time * HOLDER_MIN_SHARE)
      .sort((a, b) => b[1] - a[1])
      .slice(0, LISTED_HOLDER_COUNT)
      .map(([number, held]) => {
        const { func, line } = this.app.profile.holders[number - 1];
        const share = h("span.remark", null, `${formatShare(held, time)} held by`);
        const name = h("div.task-name", null, share, functionLink(this.app, func, line));
        return tableRow("tr.task-wait", this.columns, ({ key }) => key === "name" && name);
      });
  }
}
