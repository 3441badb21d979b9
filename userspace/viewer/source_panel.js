// The application's files, with the time and the bytes of each line and all that it calls.
import { byId, fill, h, remembering } from "./dom.js";
import { forEachRow, makeFilter } from "./filter.js";
import { inBytes, Kind, State } from "./profile.js";
import { tableRow } from "./table.js";
import { measureOf } from "./widgets.js";
import { counted, functionName } from "./wording.js";

const CONTEXT_LINE_COUNT = 4;

export function showSource({ profile, change }, { file, line }) {
  change({ source: profile.sources.findIndex((source) => source.file === file), func: null });
  byId("source").scrollIntoView();
  byId("source-rows").querySelector(`[data-line="${line}"]`)?.scrollIntoView({ block: "center" });
}

// As elsewhere on the page, what would hide text or turn it around is spelled out.
function splitSource(text) {
  const spell = (letter) => `\\u${letter.codePointAt(0).toString(16).padStart(4, "0")}`;
  return text
    .replace(/^\ufeff/, "")
    .split(/\r\n?|\n/)
    .map((line) => line.replace(/(?![\t\f])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, spell));
}

// A function's first line is its def, or its first decorator's.
function findMoved({ functions }, file, lines) {
  return functions.find(({ kind, name, line, file: own }) => {
    if (own !== file || kind !== Kind.python || !line) return false;
    const first = lines[line - 1]?.trim();
    const bare = name.slice(name.lastIndexOf(".") + 1);
    if (first === undefined) return true;
    return (
      !bare.startsWith("<") && !first.startsWith("@") && !first.normalize("NFKC").includes(bare)
    );
  });
}

function explainSource(profile, { file, problem, isNewer }, lines) {
  if (problem) return `This file could not be put in the page: ${problem}.`;
  const moved = findMoved(profile, file, lines);
  if (moved) {
    return `This file has changed since the recording: ${functionName(moved)} is no longer at line ${moved.line}. The figures may be beside the wrong lines.`;
  }
  return isNewer
    ? "This file was written after the recording began, so it may have changed, though its functions begin at the same lines."
    : "";
}

// Each stack counts once for a line, however often it passes through it.
function sumByLine({ lineNodes, functions }, file, forEachAmount) {
  const { parent, func, line } = lineNodes;
  const isInFile = Uint8Array.from(functions, (f) => f.file === file && f.kind === Kind.python);
  const totals = new Float64Array(parent.length);
  const sums = new Map();
  forEachAmount((node, amount) => {
    totals[node] += amount;
  });
  for (let node = parent.length - 1; node > 0; node--) {
    totals[parent[node]] += totals[node];
    if (!totals[node] || !isInFile[func[node]]) continue;
    let above = parent[node];
    while (above && !(line[above] === line[node] && isInFile[func[above]])) above = parent[above];
    if (!above) sums.set(line[node], (sums.get(line[node]) ?? 0) + totals[node]);
  }
  return { sums, whole: totals[0] };
}

// Every clock shows all columns. Waits are the busy ones, unless others were chosen.
function sourceColumns(profile, view, file) {
  const column = (key, title, unit, filter, isWanted = () => true) => ({
    key,
    title,
    unit,
    ...sumByLine(profile, file, (add) =>
      forEachRow(filter, (row, amount) => {
        if (isWanted(filter.rows.state[row])) add(filter.rows.lineNode[row], amount);
      }),
    ),
  });
  const ofBytes = (measure, title) => {
    const bytes = inBytes(profile, measure);
    const filter = makeFilter(bytes, { ...view, clock: measure, states: [], range: null });
    return column(measure, title, bytes, filter);
  };
  const isPlain = view.states.length || profile.isOnTaskClock;
  const filter = makeFilter(profile, { ...view, clock: isPlain ? "wall" : "busy" });
  const firstTitle = profile.countsBytes ? "Bytes" : profile.clocks === "both" ? "CPU" : "Time";
  return [
    column("cpu", firstTitle, profile, filter, (state) => state <= State.gc),
    column("waits", "Waits", profile, filter, (state) => state > State.gc),
    ...(profile.allocations ? [ofBytes("live", "Live"), ofBytes("allocated", "Allocated")] : []),
  ].filter(({ sums }, index) => sums.size || !index);
}

export class SourcePanel {
  constructor(app) {
    const { sources, functions, kind } = app.profile;
    const shortName = (file) => functions.find((func) => func.file === file)?.shortFile || file;
    this.app = app;
    this.chooser = byId("source-file");
    this.chooser.onchange = () => app.change({ source: this.chooser.selectedIndex });
    this.redraw = remembering((source) => this.draw(source));
    byId("source").hidden = false;
    byId("source-remark").textContent =
      kind === "traced"
        ? "a trace has no lines, so each function's total is at its first"
        : "a line's figures include what it calls";
    fill(
      this.chooser,
      sources.map(({ file }) => h("option", { title: file }, shortName(file))),
    );
  }

  render() {
    const { profile, view, figures } = this.app;
    this.chooser.selectedIndex = view.source ?? 0;
    this.redraw(profile.sources[view.source ?? 0], figures);
  }

  draw(source) {
    const { wholeProfile: profile, view } = this.app;
    const lines = source.problem ? [] : splitSource(source.text);
    const warning = explainSource(profile, source, lines);
    const figures = sourceColumns(profile, view, source.file);
    const columns = [...figures, { key: "line", title: "Line" }, { key: "code", title: "" }];
    const isShown = new Uint8Array(lines.length + 1);
    const reveal = (line) =>
      isShown.fill(1, Math.max(line - CONTEXT_LINE_COUNT, 0), line + CONTEXT_LINE_COUNT + 1);
    for (const { sums } of figures) for (const line of sums.keys()) reveal(line);
    for (const func of profile.functions) if (func.file === source.file) isShown[func.line] = 1;

    byId("source-warning").hidden = !warning;
    byId("source-warning").textContent = warning;
    fill(
      byId("source-head"),
      columns.map(({ key, title }) => h("th", { scope: "col", "data-column": key }, title)),
    );
    this.drawLines(columns, lines, isShown);
  }

  // Lines far from any figure are behind a button, since a file may have thousands.
  drawLines(columns, lines, isShown) {
    const rows = [];
    for (let line = 1; line <= lines.length; ) {
      const next = isShown[line] ? line + 1 : isShown.indexOf(1, line);
      const [first, end] = [line, next < 0 ? lines.length + 1 : next];
      const onclick = () => this.drawLines(columns, lines, isShown.fill(1, first, end));
      const row = tableRow("tr", columns, ({ key, sums, unit, whole }) => {
        if (key === "code") {
          return isShown[first]
            ? h("code", null, lines[first - 1])
            : h("button.link", { onclick }, `Show ${counted(end - first, "line")}`);
        }
        if (!isShown[first]) return null;
        return sums ? sums.has(first) && measureOf(unit, sums.get(first), whole) : `${first}`;
      });
      row.dataset.line = first;
      rows.push(row);
      line = end;
    }
    fill(byId("source-rows"), rows);
  }
}
