// A bar of states for each thread. A name filters by thread, and a part of a bar by state too.
import { byId, fill, h } from "./dom.js";
import { hasState } from "./filter.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { toggled } from "./view_state.js";
import { amountOf, estimateTag, moreButton } from "./widgets.js";
import {
  formatAmount,
  formatCount,
  formatShare,
  spellLabels,
  threadIds,
  threadName,
} from "./wording.js";

const FIRST_THREAD_COUNT = 6;
const MORE_THREAD_COUNT = 50;

function sumStates(times, mask) {
  return times.reduce((sum, time, state) => (hasState(mask, state) ? sum + time : sum), 0);
}

export class ThreadsPanel {
  constructor(app) {
    const { threads, processes } = app.profile;
    this.app = app;
    this.shownCount = FIRST_THREAD_COUNT;
    this.finder = byId("thread-finder");
    this.finder.hidden = threads.length <= FIRST_THREAD_COUNT && processes.length === 1;
    this.finder.oninput = () => this.render();
    byId("thread-count").textContent = formatCount(threads.length);
    byId("threads").hidden = threads.length === 1 && !app.profile.hasStates;
  }

  matchingThreads() {
    const { profile } = this.app;
    const wanted = this.finder.value.toLowerCase();
    return profile.threadOrder.filter((index) => {
      const thread = profile.threads[index];
      return [
        `${threadName(thread)} ${threadIds(profile, thread)}`,
        ...spellLabels(profile, thread),
      ].some((text) => text.toLowerCase().includes(wanted));
    });
  }

  // A process that matches brings its unlisted threads, which share pools with the others.
  matchingUnlistedThreads() {
    const { profile } = this.app;
    const wanted = this.finder.value.toLowerCase();
    return profile.unlistedThreads.flatMap((thread, index) =>
      thread.process !== null &&
      [threadIds(profile, thread), ...spellLabels(profile, thread)].some((text) =>
        text.toLowerCase().includes(wanted),
      )
        ? [profile.threads.length + index]
        : [],
    );
  }

  render() {
    const { figures, view, change } = this.app;
    const matching = this.matchingThreads();
    const longest = figures.measuredStates.reduce(
      (most, times) => Math.max(most, sumStates(times, figures.filter.availableStateMask)),
      0,
    );
    // A thread that was chosen alone stays in sight.
    const isShown = (thread, rank) =>
      rank < this.shownCount || (view.threads.length === 1 && view.threads[0] === thread);
    const shown = matching.filter(isShown);
    const chooseAll = {
      "data-key": "all",
      onclick: () => change({ threads: [...matching, ...this.matchingUnlistedThreads()] }),
    };

    fill(
      byId("thread-list"),
      this.finder.value &&
        (matching.length
          ? h("button.more", chooseAll, `Choose all ${formatCount(matching.length)} that match`)
          : h("p.remark", null, "No thread has that in its name, ids or labels.")),
      shown.map((thread) => this.row(thread, longest)),
      moreButton(matching.length - shown.length, MORE_THREAD_COUNT, () => {
        this.shownCount += MORE_THREAD_COUNT;
        this.render();
      }),
    );
  }

  row(index, longest) {
    const { profile, figures, view, change } = this.app;
    const { hasThread, stateMask, availableStateMask } = figures.filter;
    const thread = profile.threads[index];
    const times = figures.measuredStates[index];
    const whole = sumStates(times, availableStateMask);
    const { command } = profile.processes[thread.process];
    return h(
      `div.thread${hasThread[index] ? "" : ".left-out"}`,
      null,
      h(
        "button",
        {
          "data-key": `thread-${index}`,
          "aria-pressed": view.threads.includes(index),
          title: [
            threadName(thread),
            threadIds(profile, thread),
            command,
            ...spellLabels(profile, thread),
          ]
            .join("\n")
            .trim(),
          onclick: (event) => change({ threads: toggled(view.threads, index, event) }),
        },
        h("bdi.name", null, threadName(thread)),
        h("span.place", null, threadIds(profile, thread)),
        amountOf(profile, sumStates(times, stateMask)),
      ),
      h(
        "div.bar",
        { style: { width: `${whole ? (100 * whole) / longest : 100}%` } },
        profile.states.map(
          (_, state) =>
            hasState(availableStateMask, state) &&
            times[state] > 0 &&
            this.part(index, state, times[state], whole),
        ),
      ),
    );
  }

  // It takes no focus: a thread's name and the list of states do the same from the keyboard.
  part(thread, state, time, whole) {
    const { profile, figures, view, change } = this.app;
    const { key, label } = profile.states[state];
    const isChosen = `${view.threads}/${view.states}` === `${thread}/${state}`;
    const figure = `${formatAmount(profile, time)} · ${formatShare(time, whole)} of the thread`;
    return h(`data${hasState(figures.filter.stateMask, state) ? "" : ".left-out"}`, {
      value: time,
      role: "img",
      "aria-label": `${label}: ${figure}`,
      "data-state": key,
      style: { "flex-grow": (1000 * time) / whole, background: `var(--${key})` },
      onclick: () =>
        change(isChosen ? { threads: [], states: [] } : { threads: [thread], states: [state] }),
      onpointermove: (event) =>
        showTooltip(event, h("span.name", null, label, estimateTag(profile, key)), figure),
      onpointerleave: hideTooltip,
    });
  }
}
