// The one box of details that follows the pointer.
import { byId, fill } from "./dom.js";

const POINTER_GAP_PX = 14;

export function showTooltip({ clientX, clientY }, ...content) {
  const tooltip = byId("tooltip");
  fill(tooltip, ...content);
  tooltip.hidden = false;

  const { width, height } = tooltip.getBoundingClientRect();
  const left = Math.min(clientX + POINTER_GAP_PX, document.body.clientWidth - width - 4);
  const fitsBelow = clientY + POINTER_GAP_PX + height < innerHeight;
  const top = fitsBelow ? clientY + POINTER_GAP_PX : clientY - POINTER_GAP_PX - height;
  tooltip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
