// The two fields in which a range is typed.
import { byId, remembering } from "./dom.js";
import { parseMoment, spellMoment } from "./time_window.js";
import { formatDuration } from "./wording.js";

export class RangeFields {
  constructor(app) {
    this.app = app;
    this.inputs = [byId("range-from"), byId("range-to")];
    this.inputs.forEach((input, end) => {
      input.onchange = () => this.onTyped(end);
      input.placeholder = end ? formatDuration(app.profile.segments.endNs) : "0";
    });
    // Only for a new range, so that nothing is taken from under a reader who types.
    this.fillFor = remembering(() => {
      this.inputs.forEach((input, end) => {
        input.value = app.view.range ? spellMoment(app.view.range[end]) : "";
      });
      this.complain("");
    });
  }

  render() {
    this.fillFor(`${this.app.view.range}`);
  }

  complain(problem) {
    byId("range-problem").hidden = !problem;
    byId("range-problem").textContent = problem;
  }

  onTyped(typedEnd) {
    const { endNs } = this.app.profile.segments;
    const [fromNs, typedToNs] = this.inputs.map(({ value }, end) =>
      value.trim() ? parseMoment(value, endNs) : end * endNs,
    );
    // A start past the old end is on its way to a later range.
    const toNs = !typedEnd && fromNs >= typedToNs ? endNs : typedToNs;
    const isValid = fromNs < toNs && fromNs < endNs && toNs > 0;
    const isEmpty = this.inputs.every(({ value }) => !value.trim());
    this.complain(
      isValid
        ? ""
        : `Give a start before the end, within 0 to ${formatDuration(endNs)}. Write 250ms, 1.5s, or -2s from the end. A bare number is seconds.`,
    );
    if (isValid) this.app.change({ range: isEmpty ? null : [fromNs, toNs] });
  }
}
