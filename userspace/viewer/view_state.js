// All that the reader has chosen. It lives in the address, so Back, reload and links keep it.

function isIndexInto(list) {
  return (number) => Number.isInteger(number) && number >= 0 && number < list.length;
}

function numbersIn(text) {
  return text ? text.split(",").map(Number) : [];
}

// How each field is read from its text, which may be anything, and written. "" is the default.
function viewFields(profile) {
  const stateKeys = profile.states.map(({ key }) => key);
  const isExported = (state) => ((profile.exported.stateMask || -1) >> state) & 1;
  const oneOf = (...choices) => ({ read: (text) => (choices.includes(text) ? text : choices[0]) });
  const flag = { read: (text) => text === "1", write: (isSet) => (isSet ? "1" : "") };
  const spanNs = {
    read(text) {
      const [fromNs, toNs] = numbersIn(text).map(Math.round);
      const span = [Math.max(fromNs, 0), Math.min(toNs, profile.segments.endNs)];
      return profile.hasTimeline && span[0] < span[1] ? span : null;
    },
  };
  return {
    clock: profile.hasBothClocks ? oneOf("wall", "cpu") : oneOf(profile.opensWith.clock),
    threads: {
      read: (text) => [...new Set(numbersIn(text))].filter(isIndexInto(profile.everyThread)),
    },
    states: {
      read: (text) =>
        [...stateKeys.keys()].filter(
          (state) => isExported(state) && text.split(",").includes(stateKeys[state]),
        ),
      write: (states) => states.map((state) => stateKeys[state]).join(","),
    },
    range: spanNs,
    window: spanNs,
    inverted: flag,
    zoom: { read: numbersIn },
    search: { read: String },
    func: { read: (text) => numbersIn(text).find(isIndexInto(profile.functions)) ?? null },
    sort: { read: String },
    reverse: flag,
    theme: oneOf("", "light", "dark"),
  };
}

export class ViewState {
  constructor(profile, onChange) {
    this.fields = Object.entries(viewFields(profile));
    this.defaults = profile.opensWith;
    this.onChange = onChange;
    this.view = this.parse(location.hash);
    addEventListener("hashchange", () => {
      this.view = this.parse(location.hash);
      onChange();
    });
  }

  parse(hash) {
    const given = new URLSearchParams(hash.slice(1));
    const textOf = (key) => given.get(key) ?? this.defaults[key] ?? "";
    return Object.fromEntries(this.fields.map(([key, { read }]) => [key, read(textOf(key))]));
  }

  spell(view) {
    const changed = this.fields
      .map(([key, { write = String }]) => [key, view[key] === null ? "" : write(view[key])])
      .filter(([key, text]) => text !== (this.defaults[key] ?? ""));
    return `#${new URLSearchParams(changed)}`.replaceAll("%2C", ",");
  }

  // Back undoes each change, unless it only amends the last, as a letter of a search does.
  change(changes, { amends = false } = {}) {
    const hash = this.spell({ ...this.view, ...changes });
    if (hash === this.spell(this.view)) return;
    this.view = this.parse(hash);
    this.onChange();
    history[amends ? "replaceState" : "pushState"](null, "", hash);
  }
}

// Unlisted threads are chosen along with their process, and have nothing to show.
export function listedThreads({ threads }, view) {
  return view.threads.filter((thread) => thread < threads.length);
}

// A plain click chooses one item, or none if it was the only one. A modifier adds or removes.
export function toggled(chosen, item, event) {
  const others = chosen.filter((other) => other !== item);
  const wasChosen = others.length < chosen.length;
  if (event.shiftKey || event.ctrlKey || event.metaKey) {
    return wasChosen ? others : [...others, item];
  }
  return wasChosen && !others.length ? [] : [item];
}
