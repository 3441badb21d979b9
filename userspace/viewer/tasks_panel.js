// The table of asyncio's tasks, each with the lines where it blocked or awaited.
import { byId, fill, h, remembering } from "./dom.js";
import { State } from "./profile.js";
import { compareTexts, Table, tableRow } from "./table.js";
import { sumTasks } from "./task_figures.js";
import { amountOf, countOf, estimateTag, functionLink } from "./widgets.js";
import { functionName, spellFunction } from "./wording.js";

const FIRST_TASK_COUNT = 8;
const LISTED_WAIT_COUNT = 3;
const COMPUTING_MIN_SHARE = 0.2;
const TASK_COLUMNS = [
  ["count", "Tasks", "How many there were"],
  ["running", "Running", "In the task's steps, while its loop could run nothing else"],
  ["offCpu", "Off CPU", "The part of that spent in a blocking call, or without the GIL or a CPU"],
  ["awaiting", "Awaiting", "Suspended, summed over the tasks"],
  ["executor", "Executor", "In the threads that it sent work to"],
  ["longestStep", "Longest step", "From one await to the next"],
];

// As in the report, those under 1% would only crowd the table.
function listedWaits({ waits, running, awaiting }) {
  const listed = (isWanted, least, count) =>
    waits.filter(({ state, time }) => isWanted(state) && time >= least).slice(0, count);
  const blocks = (state) => state !== State.cpu && state !== State.awaiting;
  return [
    ...listed((state) => state === State.cpu, running * COMPUTING_MIN_SHARE, 1),
    ...listed(blocks, running / 100, LISTED_WAIT_COUNT),
    ...listed((state) => state === State.awaiting, awaiting / 100, LISTED_WAIT_COUNT),
  ];
}

export class TasksPanel {
  constructor(app) {
    const { profile } = app;
    const hasCounts = profile.kind === "traced" && !profile.isCut;
    const nameOf = ({ task }) => profile.functions[task]?.name ?? "";
    this.app = app;
    this.table = new Table(app, "task", FIRST_TASK_COUNT);
    this.columns = [
      { key: "name", title: "Task", compare: (a, b) => compareTexts(nameOf(a), nameOf(b)) },
      ...TASK_COLUMNS.filter(([key]) => key !== "count" || hasCounts).map(([key, title, hint]) => ({
        key,
        title,
        hint,
        value: (row) => row[key],
      })),
    ];
    this.rowsFor = remembering(({ filter }) => (filter.range ? [] : sumTasks(profile, filter)));
    this.redraw = remembering((figures, found) => this.draw(figures, found));
    byId("tasks").hidden = false;
    fill(
      byId("task-tags"),
      estimateTag(profile, "awaiting", "awaiting estimated"),
      estimateTag(profile, "longest_step", "longest step is a lower bound"),
    );
  }

  render() {
    this.redraw(this.app.figures, this.app.found, this.table.order);
  }

  draw(figures, found) {
    const rows = this.rowsFor(figures);
    const most = (key) => rows.reduce((best, row) => (row[key] > best[key] ? row : best), rows[0]);
    const blockers = ["running", "offCpu", "longestStep"].map(most);
    const functionsOf = ({ task, coroutine, waits }) => [
      task,
      coroutine,
      ...waits.flatMap(({ func, callee }) => [func, callee]),
    ];
    this.table.draw(this.columns, rows, {
      isKept: found && ((row) => functionsOf(row).some((func) => found.isMatch[func])),
      // Whatever holds up the loop most is never out of sight.
      isPinned: (row) => blockers.includes(row),
      rowsOf: (row) => [this.taskRow(row), ...listedWaits(row).map((wait) => this.waitRow(wait))],
      emptyText: figures.filter.range
        ? "Tasks' figures are not kept by time. Clear the range for them."
        : "No task matches the search and the filters.",
    });
  }

  tableRow(selector, name, figureOf) {
    return tableRow(selector, this.columns, ({ key }) =>
      key === "name" ? h("div.task-name", null, name) : figureOf(key),
    );
  }

  taskRow(row) {
    const { profile } = this.app;
    const coroutine = profile.functions[row.coroutine];
    const isNamed = coroutine && profile.functions[row.task].name !== `<task>:${coroutine.name}:0`;
    const name = [
      row.task === null
        ? h("span.name.muted", null, "<unknown>")
        : functionLink(this.app, row.task),
      isNamed && h("bdi.remark", null, `runs ${functionName(coroutine)}`),
    ];
    return this.tableRow("tr.task", name, (key) =>
      key === "count" ? countOf(row.count) : amountOf(profile, row[key]),
    );
  }

  describeWait({ func, line, callee, state }) {
    const { functions, states } = this.app.profile;
    const remark = (text, title = null) => h("bdi.remark", { title }, text);
    if (func === null) return [h("span.name", null, states[state].frame), remark("at any line")];

    const called = functions[callee];
    const doing = state === State.cpu ? "computes" : `blocks (${states[state]?.label})`;
    const text =
      state === State.awaiting
        ? `awaits ${called ? functionName(called) : "a future or task"}`
        : `${doing}${called ? ` in ${functionName(called)}` : ""}`;
    return [functionLink(this.app, func, line), remark(text, called && spellFunction(called))];
  }

  waitRow(wait) {
    const column = { [State.awaiting]: "awaiting", [State.cpu]: "running" }[wait.state] ?? "offCpu";
    const figureOf = (key) => key === column && amountOf(this.app.profile, wait.time);
    return this.tableRow(
      column === "running" ? "tr.task-wait.computing" : "tr.task-wait",
      this.describeWait(wait),
      figureOf,
    );
  }
}
