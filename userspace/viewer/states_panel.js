// Time by state in the chosen threads. It is also the legend, and the filter of states.
import { byId, fill, h } from "./dom.js";
import { hasState } from "./filter.js";
import { toggledMembers } from "./ranking.js";
import { amountOf, estimateTag, shareBar, swatch } from "./widgets.js";
import { formatShare } from "./wording.js";

export function renderStates({ profile, figures, view, change }) {
  const { hasThread, stateMask, availableStateMask } = figures.filter;
  const threads = figures.threadStates.filter((_, thread) => hasThread[thread]);
  const rows = profile.states
    .map((names, state) => ({
      ...names,
      state,
      time: threads.reduce((sum, times) => sum + times[state], 0),
    }))
    // A choice of threads leaves the rows in place, or the lists below would move under the pointer.
    .filter(
      ({ state }) =>
        view.states.includes(state) || figures.threadStates.some((times) => times[state]),
    )
    .map((row) => ({ ...row, isOnClock: hasState(availableStateMask, row.state) }))
    // As in a report, what is not busy is named beneath the rest.
    .filter(({ isOnClock }) => isOnClock || view.clock === "busy")
    .sort((a, b) => b.isOnClock - a.isOnClock);
  const whole = rows.reduce((sum, { time, isOnClock }) => sum + time * isOnClock, 0);

  byId("states").hidden = !profile.hasStates;
  fill(
    byId("state-list"),
    rows.map(({ key, label, state, time, isOnClock }) =>
      h(
        `button.state${hasState(stateMask, state) && time ? "" : ".left-out"}`,
        {
          "data-key": key,
          "aria-pressed": view.states.includes(state),
          style: { ...shareBar(time * isOnClock, whole), "--colour": `var(--${key})` },
          onclick: (event) =>
            change({
              states: toggledMembers(view.states, [state], event),
              clock: isOnClock ? view.clock : "wall",
            }),
        },
        h("span.label", null, swatch(key), label, estimateTag(profile, key)),
        amountOf(profile, time),
        h("span.share", null, isOnClock ? formatShare(time, whole) : "not busy"),
      ),
    ),
    !rows.length && h("p.remark", null, "No time here."),
  );
}
