// Time by state in the chosen threads. It is also the legend, and the filter of states.
import { byId, fill, h } from "./dom.js";
import { hasState } from "./filter.js";
import { toggled } from "./view_state.js";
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
    .filter(({ state, time }) =>
      hasState(availableStateMask, state) ? time || view.states.includes(state) : false,
    );
  const whole = rows.reduce((sum, { time }) => sum + time, 0);

  byId("states").hidden = !profile.hasStates;
  fill(
    byId("state-list"),
    rows.map(({ key, label, state, time }) =>
      h(
        `button.state${hasState(stateMask, state) ? "" : ".left-out"}`,
        {
          "data-key": key,
          "aria-pressed": view.states.includes(state),
          style: { ...shareBar(time, whole), "--colour": `var(--${key})` },
          onclick: (event) => change({ states: toggled(view.states, state, event) }),
        },
        h("span.label", null, swatch(key), label, estimateTag(profile, key)),
        amountOf(profile, time),
        h("span.share", null, formatShare(time, whole)),
      ),
    ),
    !rows.length && h("p.remark", null, "No time here."),
  );
}
