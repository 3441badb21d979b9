// The table of asyncio's tasks, each with the lines where it blocked or awaited.
import { byId, fill, h, remembering } from "./dom.js";
import { State } from "./profile.js";
import { sumTasks } from "./task_figures.js";
import { amountOf, countOf, estimateTag, functionLink, moreButton } from "./widgets.js";
import { formatCount, functionName, spellFunction } from "./wording.js";

const FIRST_TASK_COUNT = 8;
const MORE_TASK_COUNT = 50;
const LISTED_WAIT_COUNT = 3;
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
  const listed = (isAwait, whole) =>
    waits
      .filter(({ state, time }) => (state === State.awaiting) === isAwait && time * 100 >= whole)
      .slice(0, LISTED_WAIT_COUNT);
  return [...listed(false, running), ...listed(true, awaiting)];
}

export class TasksPanel {
  constructor(app) {
    const { profile } = app;
    this.app = app;
    this.shownCount = FIRST_TASK_COUNT;
    const hasCounts = profile.kind === "traced" && !profile.isCut;
    this.columns = TASK_COLUMNS.filter(([key]) => key !== "count" || hasCounts);
    this.redraw = remembering((figures) => this.draw(figures));
    byId("tasks").hidden = false;
    fill(
      byId("task-head"),
      [["name", "Task", null], ...this.columns].map(([key, text, title]) =>
        h("th", { scope: "col", "data-column": key, title }, text),
      ),
    );
    fill(
      byId("task-tags"),
      estimateTag(profile, "awaiting", "awaiting estimated"),
      estimateTag(profile, "longest_step", "longest step is a lower bound"),
    );
  }

  render() {
    this.redraw(this.app.figures, this.shownCount);
  }

  draw({ filter }) {
    const rows = filter.range ? [] : sumTasks(this.app.profile, filter);
    const remark = filter.range
      ? "Tasks' figures are not kept by time. Clear the range for them."
      : "No task is in this view.";

    byId("task-count").textContent = formatCount(rows.length);
    fill(
      byId("task-rows"),
      rows
        .slice(0, this.shownCount)
        .flatMap((row) => [this.taskRow(row), listedWaits(row).map((wait) => this.waitRow(wait))]),
    );
    fill(
      byId("task-foot"),
      !rows.length && h("p.remark", null, remark),
      moreButton(rows.length - this.shownCount, MORE_TASK_COUNT, () => {
        this.shownCount += MORE_TASK_COUNT;
        this.render();
      }),
    );
  }

  tableRow(selector, name, figureOf) {
    const cell = (key, content) => h("td", { "data-column": key }, content);
    const figures = this.columns.map(([key]) => cell(key, figureOf(key)));
    return h(selector, null, cell("name", h("div.task-name", null, name)), figures);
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
    const text =
      state === State.awaiting
        ? `awaits ${called ? functionName(called) : "a future or task"}`
        : `blocks (${states[state].label})${called ? ` in ${functionName(called)}` : ""}`;
    return [functionLink(this.app, func, line), remark(text, called && spellFunction(called))];
  }

  waitRow(wait) {
    const column = wait.state === State.awaiting ? "awaiting" : "offCpu";
    const figureOf = (key) => key === column && amountOf(this.app.profile, wait.time);
    return this.tableRow("tr.task-wait", this.describeWait(wait), figureOf);
  }
}
