// A row of the sidebar: a name that filters, and a bar of states whose parts filter by state too.
import { h } from "./dom.js";
import { hasState } from "./filter.js";
import { sumStates } from "./groups.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { amountOf, estimateTag } from "./widgets.js";
import { formatAmount, formatShare } from "./wording.js";

export const FIRST_RANKED_COUNT = 6;
export const MORE_RANKED_COUNT = 50;

export function longestBar(timesOfEach, { availableStateMask }) {
  return timesOfEach.reduce(
    (most, times) => Math.max(most, sumStates(times, availableStateMask)),
    0,
  );
}

// It takes no focus: a name and the list of states do the same from the keyboard.
function barPart({ profile, figures, view, change }, { field, members, times }, state, whole) {
  const { key, label } = profile.states[state];
  const time = times[state];
  const figure = `${formatAmount(profile, time)} · ${formatShare(time, whole)} of its bar`;
  const onclick = () => {
    const isChosen = `${view[field]}/${view.states}` === `${members}/${state}`;
    const states = isChosen || !profile.hasStates ? [] : [state];
    change({ [field]: isChosen ? [] : members, states });
  };
  const title = profile.hasStates && h("span.name", null, label, estimateTag(profile, key));
  return h(`data${hasState(figures.filter.stateMask, state) ? "" : ".left-out"}`, {
    value: time,
    role: "img",
    "aria-label": `${label}: ${figure}`,
    "data-state": key,
    style: { "flex-grow": (1000 * time) / whole, background: `var(--${key})` },
    onclick,
    onpointermove: (event) => showTooltip(event, title, figure),
    onpointerleave: hideTooltip,
  });
}

// A plain click chooses only these, or none if they were all that was chosen. A modifier adds or
// removes them.
export function toggledMembers(chosen, members, event) {
  const own = new Set(members);
  const others = chosen.filter((other) => !own.has(other));
  const wereChosen = chosen.length - others.length === members.length;
  if (event.shiftKey || event.ctrlKey || event.metaKey) {
    return wereChosen ? others : [...others, ...members];
  }
  return wereChosen && !others.length ? [] : members;
}

// row: { kind, key, name, place, title, times, field, members, has }. Its members are values for
// that field of the view, and `has` tells which of those the filter keeps.
export function rankedRow(app, row, longest) {
  const { profile, figures, view, change } = app;
  const { stateMask, availableStateMask } = figures.filter;
  const { kind, key, field, members, times, has } = row;
  const whole = sumStates(times, availableStateMask);
  return h(
    `div.ranked.${kind}${members.some((member) => has[member]) ? "" : ".left-out"}`,
    null,
    h(
      "button",
      {
        "data-key": `${kind}-${key}`,
        "aria-pressed": view[field].length > 0 && members.every((member) => has[member]),
        title: row.title,
        onclick: (event) => change({ [field]: toggledMembers(view[field], members, event) }),
      },
      h("bdi.name", null, row.name),
      h("bdi.place", null, row.place),
      amountOf(profile, sumStates(times, stateMask)),
    ),
    h(
      "div.bar",
      { style: { width: `${whole ? (100 * whole) / longest : 100}%` } },
      profile.states.map(
        (_, state) =>
          hasState(availableStateMask, state) &&
          times[state] > 0 &&
          barPart(app, row, state, whole),
      ),
    ),
  );
}
