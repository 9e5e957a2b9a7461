// Asks the daemon for its state twice a second. No answer in time blanks every number.

import { MOST_INPUTS, inputTrend } from "./charts.js";
import { byId, setText, timeOfDay } from "./dom.js";
import { resetField, showField } from "./field.js";
import { buildPanels, showPanels } from "./panels.js";
import { Sites } from "./sites.js";
import { Trail } from "./trail.js";

const POLL_MS = 400;
const PATIENCE_MS = 1500;
const HISTORY_PATIENCE_MS = 60_000;

const sites = new Sites(loadTrail);
let meta, metaChecksum, inputs, trail, state, heardAt, trailLoading;

// Tables keyed by users' names must not inherit keys such as "constructor".
const bare = (_, value) =>
  value && typeof value === "object" && !Array.isArray(value) ? Object.setPrototypeOf(value, null) : value;

async function get(path, patienceMs = PATIENCE_MS) {
  const response = await fetch(path, { signal: AbortSignal.timeout(patienceMs) });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { stalled: response.status === 503 });
  return JSON.parse(await response.text(), bare);
}

function build() {
  const names = Object.keys(meta.channels).filter((name) => meta.channels[name] === "temperature");
  const used = (name) => Number(meta.model?.inputs.includes(name) ?? 0);
  buildPanels(meta);
  sites.build(meta);
  resetField(meta.model?.kind === "field");
  inputs?.remove();
  byId("input-trends").hidden = !names.length;
  inputs = inputTrend(byId("input-chart"), names.sort((a, b) => used(b) - used(a)).slice(0, MOST_INPUTS));
}

async function loadTrail() {
  if (!meta) return;
  const span = Number(byId("span").value);
  const query = new URLSearchParams([["span", span], ...sites.chosen.map((name) => ["site", name])]);
  const loading = (trailLoading = get(`trend?${query}`, HISTORY_PATIENCE_MS).catch(() => null));
  const past = await loading;
  if (loading !== trailLoading || (trail && !past)) return;
  trail = new Trail(span, meta.rate_hz, past ?? []);
  show();
}

function show() {
  showPanels(meta, state);
  sites.show(state);
  if (state) trail?.add(state.tick);
  sites.draw(trail?.ticks ?? []);
  inputs?.draw(trail?.ticks ?? []);
}

async function hear() {
  const heard = await get("state");
  const changed = heard.meta !== metaChecksum;
  if (changed) {
    [meta, metaChecksum] = [await get("meta"), heard.meta];
    build();
  }
  if (changed || !state) loadTrail();
  if (meta.model?.kind === "field") showField(heard.tick.values.hot_spot == null ? null : await get("field"), heard);
  [state, heardAt] = [heard, Date.now()];
}

async function poll() {
  try {
    await hear();
  } catch (error) {
    state = null;
    showField(null);
    const what = error.stalled ? "The daemon is making no ticks" : "No contact with the daemon";
    setText(
      byId("lost"),
      `✕ ${what}${heardAt ? ` since ${timeOfDay(heardAt)}` : ""}. Nothing here is live. Trying again…`,
    );
  }
  setTimeout(poll, POLL_MS);
  byId("lost").hidden = !!state;
  document.body.classList.toggle("lost", !state);
  show();
}

byId("span").onchange = loadTrail;
byId("filter").oninput = byId("only-flagged").onchange = () => sites.show(state);
document.onvisibilitychange = () => document.hidden || loadTrail(); // a hidden tab is polled seldom, leaving gaps
poll();
