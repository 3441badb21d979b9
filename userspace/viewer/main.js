// Loads the page's data, and draws every panel from the view whenever that changes.
import { diffPage } from "./diff_page.js";
import { byId, remembering } from "./dom.js";
import { findHidden } from "./folding.js";
import { newPalette } from "./palette.js";
import { profilePage } from "./profile_page.js";
import { search } from "./search.js";
import { hideTooltip } from "./tooltip.js";
import { ViewState } from "./view_state.js";

function decompress(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// A page has a `profile`, the `fields` of its view, and start(app). That returns sum(), which gives
// the app its figures, and render().
function start(page) {
  const state = new ViewState(page.profile, page.fields, render);
  const darkScheme = matchMedia("(prefers-color-scheme: dark)");
  // What the panels share. render() adds the view, and all that follows from it.
  const app = { profile: page.profile, change: (...request) => state.change(...request) };
  const panels = page.start(app);
  const foundFor = remembering((figures, query) => search(page.profile, figures, query));
  const hiddenFor = remembering((frames, found) => findHidden(page.profile, frames, found));
  const paletteFor = remembering(newPalette);

  function render() {
    const { view } = state;
    document.documentElement.style.colorScheme = view.theme;
    app.view = view;
    panels.sum();
    app.found = foundFor(app.figures, view.search);
    app.isHidden = hiddenFor(view.frames, app.found);
    app.palette = paletteFor(view.theme, darkScheme.matches);
    hideTooltip();
    panels.render();
  }

  byId("loading").hidden = true;
  byId("page").hidden = false;
  render();
  addEventListener("resize", render);
  darkScheme.addEventListener("change", render);
}

try {
  const data = await decompress(byId("data").textContent);
  start(data.diff ? diffPage(data.diff) : profilePage(data));
  document.documentElement.dataset.status = "ready";
} catch (error) {
  byId("page").hidden = true;
  byId("loading").hidden = false;
  byId("loading").textContent =
    "This page can't show its profile. The file may be damaged, or the browser older than 2024. Export it again, or use a newer browser.";
  document.documentElement.dataset.status = "failed";
  console.error(error);
}
