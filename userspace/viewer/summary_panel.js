// The report's first screen: what stands out, and the busy time by endpoint and in the user's code.
import { byId, fill, h } from "./dom.js";
import { amountOf, moreButton } from "./widgets.js";

const FIRST_SUMMARY_COUNT = 4;
const MORE_SUMMARY_COUNT = 50;

function summaryTable(profile, title, rows, choose) {
  const hasCpu = profile.clocks === "both" || profile.clocks === "cpu";
  const line = (tag, busy, cpu, name, mostly) =>
    h(
      "tr",
      null,
      h(tag, { "data-column": "busy" }, busy),
      hasCpu && h(tag, { "data-column": "cpu" }, cpu),
      h(tag, { "data-column": "entry" }, name),
      h(tag, { "data-column": "name" }, mostly),
    );
  return [
    line("th", "Busy", "CPU", title, "Mostly, in the whole page"),
    rows.map(({ number, busy, cpu, name, mostly }) =>
      line(
        "td",
        amountOf(profile, busy),
        amountOf(profile, cpu),
        h("button.link", { type: "button", onclick: () => choose(number) }, h("bdi", null, name)),
        h("bdi.mostly", { title: mostly }, mostly),
      ),
    ),
  ].flat();
}

export function renderSummary(app, count = FIRST_SUMMARY_COUNT) {
  const { wholeProfile: profile, change } = app;
  if (!profile.summary) return;
  const { findings, endpoints, entries } = profile.summary;
  // With two tables, they share the rows, and one goes to the second's titles.
  const endpointCount = Math.min(endpoints.length, entries.length ? count - 1 : count);
  const entryCount = Math.min(
    entries.length,
    Math.max(count - 1 - endpointCount, endpointCount ? 1 : count),
  );
  const table = (title, rows, rowCount, choose) =>
    rowCount > 0 && summaryTable(profile, title, rows.slice(0, rowCount), choose);
  const hiddenCount = endpoints.length + entries.length - endpointCount - entryCount;

  byId("summary").hidden = !findings && !endpoints.length && !entries.length;
  fill(
    byId("summary"),
    findings && h("p.findings", null, findings.trim()),
    h(
      "table",
      null,
      h(
        "tbody",
        null,
        table("Endpoint", endpoints, endpointCount, (number) => change({ endpoints: [number] })),
        table("Your code", entries, entryCount, (func) => change({ func })),
      ),
    ),
    moreButton(hiddenCount, MORE_SUMMARY_COUNT, () =>
      renderSummary(app, count + MORE_SUMMARY_COUNT),
    ),
  );
}
