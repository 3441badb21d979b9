// Lays a flame graph out in rows of boxes, and paints the rows that are in sight.
import { Kind } from "./profile.js";
import { counted, functionName, functionPlace } from "./wording.js";

export const ROW_PX = 20;
const MIN_BOX_PX = 2;
const MIN_LABEL_PX = 24;
const LABEL_INSET_PX = 5;

// Children too narrow to draw share one box, which has `crowd`. Left empty, their room would pass
// for their parent's own time.
function layOutChildren({ frame, x }, pxPerUnit, row) {
  const { children } = frame;
  let left = x;
  for (const [index, child] of children.entries()) {
    if (child.total * pxPerUnit < MIN_BOX_PX) {
      const crowd = children.slice(index);
      const total = crowd.reduce((sum, other) => sum + other.total, 0);
      row.push({ frame, crowd, total, x: left, width: total * pxPerUnit });
      return;
    }
    row.push({ frame: child, x: left, width: child.total * pxPerUnit });
    left += child.total * pxPerUnit;
  }
}

export function layOutFlames(root, zoomed, width) {
  const rows = [root, ...zoomed.path].map((frame) => [
    { frame, x: 0, width, isAbove: frame !== zoomed },
  ]);
  for (;;) {
    const row = [];
    for (const box of rows.at(-1)) {
      if (!box.crowd) layOutChildren(box, width / zoomed.total, row);
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

function fitText(context, text, room) {
  const width = context.measureText(text).width;
  if (width <= room) return text;
  const letters = [...text];
  for (let kept = Math.floor((letters.length * room) / width); kept > 1; kept--) {
    const cut = `${letters.slice(0, kept).join("")}…`;
    if (context.measureText(cut).width <= room) return cut;
  }
  return "";
}

function fillBox(context, { x, width }, top) {
  context.fillRect(x, top, width - Math.min(1, width / 4), ROW_PX - 1);
  context.globalAlpha = 1;
}

function paintLabel(context, { x, width }, top, func) {
  if (width < MIN_LABEL_PX) return;
  const name = functionName(func);
  const room = width - LABEL_INSET_PX - 3;
  const [left, middle] = [x + LABEL_INSET_PX, top + ROW_PX / 2];
  // Cut from the end, the methods of one class would all look alike.
  const isTooLong = func.kind === Kind.python && context.measureText(name).width > room;
  const label = isTooLong ? name.slice(name.lastIndexOf(".") + 1) : name;
  context.fillText(fitText(context, label, room), left, middle);

  const place = functionPlace(func);
  const offset = context.measureText(name).width + 8;
  if (place && offset < room && offset + context.measureText(place).width <= room) {
    context.globalAlpha = 0.68;
    context.fillText(place, left + offset, middle);
  }
}

function paintCrowd(context, box, top, { palette, found }) {
  const holdsMatch = ({ func, nodes, leaves }) =>
    found.isMatch[func] || (!leaves && nodes.some((node) => found.holdsMatch[node]));
  const isFound = found && box.crowd.some(holdsMatch);
  context.fillStyle = palette(isFound ? "found" : "frame-crowd");
  context.globalAlpha = isFound ? 0.35 : 1;
  fillBox(context, box, top);
  context.fillStyle = palette(isFound ? "text" : "muted");
  paintLabel(context, box, top, { name: counted(box.crowd.length, "narrow frame"), file: "" });
}

function paintFrame(context, box, top, { profile, palette, found, outlined, paintOf }) {
  const func = profile.functions[box.frame.func];
  const isFound = found?.isMatch[box.frame.func];
  const isFaded = !isFound && (found || box.isAbove);
  const [colour, opacity] = paintOf(box.frame);

  context.fillStyle = palette(isFound ? "found" : colour);
  context.globalAlpha = isFound ? 1 : isFaded ? 0.4 : opacity;
  fillBox(context, box, top);
  if (outlined(box.frame)) {
    context.strokeRect(box.x + 0.75, top + 0.75, Math.max(box.width - 2.5, 1), ROW_PX - 2.5);
  }
  context.fillStyle = palette(isFound ? "found-text" : isFaded ? "muted" : "text");
  paintLabel(context, box, top, func);
}

// scene: { profile, palette, found, outlined(frame), paintOf(frame), scrollTop, height }
export function paintFlames(context, rows, scene) {
  const first = Math.floor(scene.scrollTop / ROW_PX);
  const last = Math.ceil((scene.scrollTop + scene.height) / ROW_PX);
  context.font = `12px ${getComputedStyle(context.canvas).fontFamily}`;
  context.textBaseline = "middle";
  context.strokeStyle = scene.palette("text");
  context.lineWidth = 1.5;
  rows.slice(first, last).forEach((row, index) => {
    const top = (first + index) * ROW_PX - scene.scrollTop;
    for (const box of row) (box.crowd ? paintCrowd : paintFrame)(context, box, top, scene);
  });
}
