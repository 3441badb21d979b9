// The report's first screen: what stands out, and the busy time by endpoint and in the user's code.
import { byId, fill, h } from "./dom.js";
import { amountOf, moreButton } from "./widgets.js";

const FIRST_SUMMARY_COUNT = 4;
const MORE_SUMMARY_COUNT = 50;

// Only endpoints have these.
const PERCENTILE_TITLES = { p50: "p50", p99: "p99", max: "Longest" };

function summaryTable(profile, title, rows, choose) {
  const hasCpu = profile.clocks === "both" || profile.clocks === "cpu";
  const percentiles = profile.requests ? Object.keys(PERCENTILE_TITLES) : [];
  const isOfEndpoints = title === "Endpoint";
  const line = (tag, cells) =>
    h(
      "tr",
      null,
      ["busy", ...(hasCpu ? ["cpu"] : []), "entry", ...percentiles, "name"].map((key) =>
        h(tag, { "data-column": key }, cells[key]),
      ),
    );
  const percentilesOf = (number) => {
    const isThat = ({ name }) => isOfEndpoints && name === profile.labelTexts[number];
    const figures = profile.requests?.endpoints.find(isThat);
    return Object.fromEntries(
      percentiles.map((key) => [key, figures && amountOf(profile, figures[key])]),
    );
  };
  const titles = { busy: "Busy", cpu: "CPU", entry: title, name: "Mostly, in the whole page" };
  return [
    line("th", { ...titles, ...(isOfEndpoints && PERCENTILE_TITLES) }),
    ...rows.map(({ number, busy, cpu, name, mostly }) =>
      line("td", {
        busy: amountOf(profile, busy),
        cpu: amountOf(profile, cpu),
        entry: h(
          "button.link",
          { type: "button", onclick: () => choose(number) },
          h("bdi", null, name),
        ),
        ...percentilesOf(number),
        name: h("bdi.mostly", { title: mostly }, mostly),
      }),
    ),
  ];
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
