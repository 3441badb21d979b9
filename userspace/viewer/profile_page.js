// The panels of a profile's page, and the figures that they share.
import { newCallCounter } from "./call_counts.js";
import { remembering } from "./dom.js";
import { newNodeColumns, sumFigures } from "./figures.js";
import { makeFilter } from "./filter.js";
import { FilterBar } from "./filter_bar.js";
import { FlameGraph } from "./flame_graph.js";
import { FunctionDetails } from "./function_details.js";
import { FunctionTable } from "./function_table.js";
import { renderCollections } from "./gc_panel.js";
import { EndpointsPanel, ProcessesPanel } from "./group_panels.js";
import { renderHeading, renderJumps } from "./heading.js";
import { IncidentsPanel } from "./incidents_panel.js";
import { MemoryPanel } from "./memory_panel.js";
import { inBytes, MEASURES, readProfile } from "./profile.js";
import { RequestsPanel } from "./requests_panel.js";
import { SourcePanel } from "./source_panel.js";
import { renderStates } from "./states_panel.js";
import { renderSummary } from "./summary_panel.js";
import { TasksPanel } from "./tasks_panel.js";
import { ThreadsPanel } from "./threads_panel.js";
import { Timeline } from "./timeline.js";
import { Toolbar } from "./toolbar.js";
import { profileFields } from "./view_state.js";
import { hasWaits, WaitsPanel } from "./waits_panel.js";

function startPanels(app) {
  const { profile } = app;
  const flameGraph = new FlameGraph(app);
  const filterBar = new FilterBar(app);
  const rankings = [
    profile.endpoints.length > 0 && new EndpointsPanel(app),
    profile.services.length > 1 && new ProcessesPanel(app, "service", profile.services),
    profile.processGroups.length > 1 && new ProcessesPanel(app, "process", profile.processGroups),
    new ThreadsPanel(app),
  ].filter(Boolean);
  const ofAnyUnit = [
    new Toolbar(app, flameGraph, filterBar),
    filterBar,
    flameGraph,
    new FunctionTable(app),
    new FunctionDetails(app),
    profile.trends.length > 0 && new MemoryPanel(app),
    profile.sources.length > 0 && new SourcePanel(app),
  ].filter(Boolean);
  const ofTime = [
    profile.incidents.length > 0 && new IncidentsPanel(app),
    profile.hasTimeline && new Timeline(app),
    profile.taskParts && new TasksPanel(app),
    profile.requests && new RequestsPanel(app),
    hasWaits(profile) && new WaitsPanel(app),
  ].filter(Boolean);
  const columns = newNodeColumns(profile);
  const callCounter = newCallCounter(profile);
  const bytesFor = remembering((measure) => inBytes(profile, measure));
  const figuresFor = remembering(() =>
    sumFigures(app.profile, makeFilter(app.profile, app.view), columns, callCounter),
  );
  const renderSidebarFor = remembering(() => {
    for (const panel of rankings) panel.render();
    if (app.profile.countsBytes) return;
    renderStates(app);
    renderCollections(app);
  });

  app.wholeProfile = profile;
  renderHeading(profile);
  renderSummary(app);
  renderJumps();
  // Once the page is drawn, so that the first range need not wait for it.
  if (!profile.scaling) requestAnimationFrame(() => setTimeout(profile.segmentKinds));
  return {
    // Bytes have no states and no moments, so those filters rest until the clock is back.
    sum() {
      const isOfBytes = MEASURES.includes(app.view.clock);
      app.profile = isOfBytes ? bytesFor(app.view.clock) : profile;
      if (isOfBytes) app.view = { ...app.view, states: [], range: null };
      const { clock, threads, states, endpoints, range, frames } = app.view;
      const filters = [threads, states, endpoints, range].map(String);
      app.figures = figuresFor(clock, frames === "own", ...filters);
    },
    render() {
      document.documentElement.dataset.unit = app.profile.countsBytes ? "bytes" : "time";
      renderSidebarFor(app.figures);
      for (const panel of [...ofAnyUnit, ...(app.profile.countsBytes ? [] : ofTime)]) {
        panel.render();
      }
    },
  };
}

export function profilePage(data) {
  const profile = readProfile(data);
  return { profile, fields: profileFields(profile), start: startPanels };
}
