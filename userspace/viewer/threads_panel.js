// The ranking of threads, and finding them by name, id or label.
import { byId, fill, h } from "./dom.js";
import { rankByStates } from "./groups.js";
import { FIRST_RANKED_COUNT, longestBar, MORE_RANKED_COUNT, rankedRow } from "./ranking.js";
import { textTest } from "./search.js";
import { moreButton } from "./widgets.js";
import { formatCount, spellLabels, threadIds, threadName } from "./wording.js";

export class ThreadsPanel {
  constructor(app) {
    const { threads, processes } = app.profile;
    this.app = app;
    this.shownCount = FIRST_RANKED_COUNT;
    this.finder = byId("thread-finder");
    this.finder.hidden = threads.length <= FIRST_RANKED_COUNT && processes.length === 1;
    this.finder.oninput = () => this.render();
    byId("thread-count").textContent = formatCount(threads.length);
    byId("threads").hidden = threads.length === 1 && !app.profile.hasStates;
  }

  // A process that matches brings its unlisted threads, which share pools with the others.
  matching(threads, query) {
    const { profile } = this.app;
    const test = textTest(query);
    return threads.filter((index) => {
      const thread = profile.everyThread[index];
      if (thread.process === null) return false;
      const name = index < profile.threads.length ? threadName(thread) : "";
      return [`${name} ${threadIds(profile, thread)}`, ...spellLabels(profile, thread)].some(test);
    });
  }

  render() {
    const { profile, figures, view, change } = this.app;
    const query = this.finder.value.trim();
    const ranked = rankByStates(figures.measuredStates, figures.filter);
    const matching = query ? this.matching(ranked, query) : ranked;
    const longest = longestBar(figures.measuredStates, figures.filter);
    const isChosen = (thread) => figures.filter.hasThread[thread];
    // The threads of a chosen process come first, and one that was chosen alone stays in sight.
    const isGroup = view.threads.length > 1;
    const shown = (
      isGroup ? matching.toSorted((a, b) => isChosen(b) - isChosen(a)) : matching
    ).filter((thread, rank) => rank < this.shownCount || (!isGroup && view.threads[0] === thread));
    const chooseAll = {
      "data-key": "all",
      onclick: () => change({ threads: this.matching([...profile.everyThread.keys()], query) }),
    };

    fill(
      byId("thread-list"),
      query &&
        (matching.length
          ? h("button.more", chooseAll, `Choose all ${formatCount(matching.length)} that match`)
          : h("p.remark", null, "No thread has that in its name, ids or labels.")),
      shown.map((thread) => rankedRow(this.app, this.describe(thread), longest)),
      moreButton(matching.length - shown.length, MORE_RANKED_COUNT, () => {
        this.shownCount += MORE_RANKED_COUNT;
        this.render();
      }),
    );
  }

  describe(index) {
    const { profile, figures } = this.app;
    const thread = profile.threads[index];
    const [name, place] = [threadName(thread), threadIds(profile, thread)];
    const { command } = profile.processes[thread.process];
    return {
      kind: "thread",
      key: index,
      name,
      place,
      title: [name, place, command, ...spellLabels(profile, thread)].join("\n").trim(),
      times: figures.measuredStates[index],
      field: "threads",
      members: [index],
      has: figures.filter.hasThread,
    };
  }
}
