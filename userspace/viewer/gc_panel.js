// Garbage collection by generation.
import { byId, fill, h } from "./dom.js";
import { hasState } from "./filter.js";
import { sumCollections } from "./gc_figures.js";
import { State, UNKNOWN_GENERATION } from "./profile.js";
import { amountOf, countOf, estimateTag, functionLink } from "./widgets.js";
import { formatShare } from "./wording.js";

const LISTED_TRIGGER_COUNT = 3;
const PAUSE_REMARKS = {
  all: "",
  some: "Pauses were counted only where probes were attached.",
  noProbes: "No pause counts: the interpreter's GC probes were not attached.",
  byStack: "No pause counts: they are not kept by stack.",
  cut: "No pause counts or generations: they are not kept by time.",
  inRange: "No pause counts or generations: they are not kept by time. Clear the range for them.",
  imported: "No pause counts: collapsed stacks have none.",
};

function describePauses(profile, { count, totalNs, longestNs }) {
  return h(
    "p.pauses",
    { title: "A pause is elapsed time. The figure above is CPU time." },
    countOf(count),
    count === 1 ? " pause, " : " pauses, ",
    amountOf(profile, totalNs),
    " in all, longest ",
    amountOf(profile, longestNs),
  );
}

function describeGeneration(app, { number, time, pauses, triggers }) {
  const title = number === UNKNOWN_GENERATION ? "Any generation" : `Generation ${number}`;
  return h(
    "div.generation",
    null,
    h("h3", null, h("span", null, title), amountOf(app.profile, time)),
    pauses.count > 0 && describePauses(app.profile, pauses),
    triggers
      .slice(0, LISTED_TRIGGER_COUNT)
      .map(({ func, line, time: triggered }) =>
        h(
          "div.trigger",
          null,
          h("data.share", { value: triggered }, formatShare(triggered, time)),
          h("span.muted", null, "by"),
          functionLink(app, func, line),
        ),
      ),
  );
}

export function renderCollections(app) {
  const { profile, figures } = app;
  const { counted, generations } = sumCollections(profile, figures.filter);
  const isLeftOut = !hasState(figures.filter.stateMask, State.gc);
  const remark = generations.length
    ? PAUSE_REMARKS[counted]
    : `No collection was seen${figures.filter.range ? " in this range" : ""}.`;

  byId("gc").hidden = counted === "imported" && !generations.length;
  fill(byId("gc-tags"), estimateTag(profile, "gc"));
  fill(
    byId("gc-list"),
    generations.map((generation) => describeGeneration(app, generation)),
    remark && h("p.remark", null, isLeftOut ? "The filter of states leaves GC out." : remark),
  );
}
