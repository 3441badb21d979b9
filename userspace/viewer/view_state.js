// All that the reader has chosen. It lives in the address, so Back, reload and links keep it.

function isIndexInto(list) {
  return (number) => Number.isInteger(number) && number >= 0 && number < list.length;
}

function numbersIn(text) {
  return text ? text.split(",").map(Number) : [];
}

function oneOf(...choices) {
  return { read: (text) => (choices.includes(text) ? text : choices[0]) };
}

const FLAG_FIELD = { read: (text) => text === "1", write: (isSet) => (isSet ? "1" : "") };

function indexField(list) {
  return { read: (text) => numbersIn(text).find(isIndexInto(list)) ?? null };
}

function indexesField(list) {
  return { read: (text) => [...new Set(numbersIn(text))].filter(isIndexInto(list)) };
}

// How each field is read from its text, which may be anything, and written. "" is the default.
function commonFields(profile) {
  return {
    frames: oneOf("folded", "all", ...(profile.hasOwnCode ? ["own"] : [])),
    inverted: FLAG_FIELD,
    zoom: { read: numbersIn },
    invertedZoom: { read: numbersIn },
    search: { read: String },
    func: indexField(profile.functions),
    sort: { read: String },
    reverse: FLAG_FIELD,
    theme: oneOf("", "light", "dark"),
  };
}

export function profileFields(profile) {
  const stateKeys = profile.states.map(({ key }) => key);
  const isExported = (state) => ((profile.exported.stateMask || -1) >> state) & 1;
  const spanNs = {
    read(text) {
      const [fromNs, toNs] = numbersIn(text).map(Math.round);
      const span = [Math.max(fromNs, 0), Math.min(toNs, profile.segments.endNs)];
      return profile.hasTimeline && span[0] < span[1] ? span : null;
    },
  };
  const orders = ["task", "wait", "request"].flatMap((table) => [
    [`${table}Sort`, { read: String }],
    [`${table}Reverse`, FLAG_FIELD],
  ]);
  return {
    clock: oneOf(profile.opensWith.clock, ...profile.clockChoices),
    threads: indexesField(profile.everyThread),
    endpoints: indexesField(profile.labelTexts),
    states: {
      read: (text) =>
        [...stateKeys.keys()].filter(
          (state) => isExported(state) && text.split(",").includes(stateKeys[state]),
        ),
      write: (states) => states.map((state) => stateKeys[state]).join(","),
    },
    range: spanNs,
    window: spanNs,
    chart: indexField(profile.threads),
    source: indexField(profile.sources),
    ...Object.fromEntries(orders),
  };
}

const OWN_ENTRY = "pitviper";

export class ViewState {
  constructor(profile, fields, onChange) {
    this.fields = Object.entries({ ...fields, ...commonFields(profile) });
    this.defaults = { frames: "folded", ...profile.opensWith };
    this.onChange = onChange;
    this.view = this.parse(location.hash);
    addEventListener("popstate", ({ state }) => {
      // Back undoes steps, and these two are none. An address that was typed brings its own.
      const { search, theme } = this.view;
      this.view = { ...this.parse(location.hash), ...(state === OWN_ENTRY && { search, theme }) };
      history.replaceState(OWN_ENTRY, "", this.spell(this.view));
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
    if (history.state !== OWN_ENTRY) history.replaceState(OWN_ENTRY, "");
    history[amends ? "replaceState" : "pushState"](OWN_ENTRY, "", hash);
  }
}

// Unlisted threads are chosen along with their process, and have nothing to show.
export function listedThreads({ threads }, view) {
  return view.threads.filter((thread) => thread < threads.length);
}
