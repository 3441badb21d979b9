// The stretch of time that the timeline shows, and times as people type them.

const MIN_WINDOW_NS = 100;
const UNITS_NS = { us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, m: 60e9, h: 3600e9, d: 86400e9 };

// A change of the view that shows a stretch with some of what surrounds it.
export function windowAround(fromNs, toNs) {
  const marginNs = Math.ceil((toNs - fromNs) / 2);
  return { window: [Math.max(fromNs - marginNs, 0), toNs + marginNs] };
}

// Scales it around a moment and shifts it, within the capture. All of that is null.
export function movedWindow(
  [fromNs, toNs],
  endNs,
  { factor = 1, atNs = (fromNs + toNs) / 2, shiftNs = 0 },
) {
  const lengthNs = Math.max((toNs - fromNs) * factor, MIN_WINDOW_NS);
  const wantedNs = atNs - ((atNs - fromNs) * lengthNs) / (toNs - fromNs) + shiftNs;
  const startNs = Math.min(Math.max(wantedNs, 0), endNs - lengthNs);
  return lengthNs >= endNs ? null : [startNs, startNs + lengthNs].map(Math.round);
}

// As --from takes it: 1.5s, 1m30s, a bare number of seconds, or -10s from the end. Else NaN.
export function parseMoment(text, endNs) {
  const [, sign, rest] = /^(-?)(.*)$/s.exec(text.replace(/\s/g, ""));
  const parts = /^[\d.]+$/.test(rest) ? [`${rest}s`] : rest.split(/(?<=[^\d.])(?=[\d.])/);
  const lengthNs = parts.reduce((sum, part) => {
    const [, number, unit] = /^([\d.]*)(.*)$/s.exec(part);
    return sum + Number(number || NaN) * UNITS_NS[unit];
  }, 0);
  return Math.round(sign ? endNs - lengthNs : lengthNs);
}

// It parses back to the same nanosecond.
export function spellMoment(ns) {
  return ns >= 1e9 ? `${ns / 1e9}s` : `${ns / 1e6}ms`;
}
