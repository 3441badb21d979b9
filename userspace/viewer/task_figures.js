// Adds up the table of asyncio's tasks, by the rules of analysis/task_table.c.
import { hasState } from "./filter.js";
import { State } from "./profile.js";

function newTaskRow({ task, coroutine }) {
  const times = { running: 0, offCpu: 0, awaiting: 0, executor: 0, longestStep: 0 };
  return { task, coroutine, ...times, count: 0, waits: new Map() };
}

function addTaskTime(row, { isInExecutor, func, line, callee, state, time }) {
  if (isInExecutor) {
    row.executor += time;
    return;
  }
  row[state === State.awaiting ? "awaiting" : "running"] += time;
  const isOffCpu = state > State.gc && state !== State.awaiting;
  if (isOffCpu) row.offCpu += time;
  if (!time || (func === null && !isOffCpu)) return;
  const key = `${func}:${line}:${callee}:${state}`;
  if (!row.waits.has(key)) row.waits.set(key, { func, line, callee, state, time: 0 });
  row.waits.get(key).time += time;
}

function sumParts({ scaling, taskParts }, { rows, hasEndpoint }) {
  const { anyTime, taskPart, endpoint } = rows;
  if (!scaling) return taskParts.filter(Boolean);
  const parts = taskParts.map((part) => part && { ...part });
  taskPart.forEach((number, row) => {
    if (number && hasEndpoint[endpoint[row]]) parts[number - 1].time += anyTime[row];
  });
  return parts.filter(Boolean);
}

// The clock plays no part. A thread that has no time on it isn't listed, and so can't be chosen.
export function sumTasks(profile, filter) {
  const { hasThread, isEveryThread, chosenStateMask } = filter;
  const rows = new Map();
  for (const part of sumParts(profile, filter)) {
    if (!isEveryThread && !hasThread[part.thread]) continue;
    if (!rows.has(part.task)) rows.set(part.task, newTaskRow(part));
    const row = rows.get(part.task);
    row.count += part.count;
    row.longestStep = Math.max(row.longestStep, part.longestStep);
    if (hasState(chosenStateMask, part.state)) addTaskTime(row, part);
  }
  return [...rows.values()]
    .filter(({ running, awaiting, executor, count }) => running || awaiting || executor || count)
    .map((row) => ({ ...row, waits: [...row.waits.values()].sort((a, b) => b.time - a.time) }))
    .sort((a, b) => b.running + b.executor - a.running - a.executor || b.awaiting - a.awaiting);
}
