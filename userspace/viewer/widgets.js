// Small parts that several panels show.
import { h } from "./dom.js";
import { formatAmount, formatCount, formatShare, functionName, functionPlace } from "./wording.js";

// The rounded figure is the text, and the exact one the value.
export function amountOf(profile, amount) {
  const title =
    profile.countsSamples || profile.countsBytes || profile.countsShares
      ? null
      : `${formatCount(amount)} ns`;
  return h("data", { value: amount, title }, amount ? formatAmount(profile, amount) : "–");
}

export function countOf(count) {
  return h("data", { value: count }, count ? formatCount(count) : "–");
}

// As in cProfile, 229/11 is 229 calls, of which 11 were not recursive.
export function callsOf(all, primitive) {
  if (all === primitive) return countOf(all);
  const title = `${formatCount(all)}, of which ${formatCount(primitive)} not recursive`;
  return h("span", { title }, countOf(all), "/", countOf(primitive));
}

export function estimateTag(profile, figure, text = "estimated") {
  return profile.estimated.includes(figure) && h("span.tag", null, text);
}

export function swatch(colourName) {
  return h("span.swatch", { style: { background: `var(--${colourName})` } });
}

export function shareBar(part, whole) {
  return { "--share": `${whole ? Math.min((100 * part) / whole, 100) : 0}%` };
}

// An amount with its share, over a bar of that share.
export function measureOf(profile, amount, whole) {
  return h(
    "div.measure",
    { style: shareBar(amount, whole) },
    amountOf(profile, amount),
    h("span.share", null, amount ? formatShare(amount, whole) : ""),
  );
}

// A function's name and place. Clicking it opens its callers and callees.
export function functionLink({ profile, change }, index, line = profile.functions[index].line) {
  const func = profile.functions[index];
  return h(
    func.isOwn ? "button.function.own" : "button.function",
    {
      "data-key": `function-${index}-${line}`,
      title: `${functionName(func)}\n${functionPlace(func, line, func.file)}`.trim(),
      onclick: () => change({ func: index }),
    },
    h("bdi.name", null, functionName(func)),
    h("bdi.place", null, functionPlace(func, line)),
  );
}

export function moreButton(hiddenCount, step, onclick) {
  const text =
    hiddenCount > step
      ? `Show ${step} more of ${formatCount(hiddenCount)}`
      : `Show ${hiddenCount} more`;
  return hiddenCount > 0 && h("button.more", { "data-key": "more", onclick }, text);
}
