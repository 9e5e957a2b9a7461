// The header, the problems, and the side panels: inputs, health and model.

import { byId, capital, duration, fill, isRaised, setBadge, setText, timeOfDay } from "./dom.js";
import { named, showReading } from "./sites.js";

const unitOf = (kind) => (kind === "temperature" ? "°C" : "");

function showFacts(id, facts) {
  fill(byId(id), "fact", facts.filter(Boolean), (fact, [label, text, level = ""]) => {
    const value = fact.querySelector("span");
    setText(fact.querySelector("dt"), label);
    setBadge(value, level, text);
    value.classList.toggle("badge", !!level);
  });
}

export function buildPanels({ node, model, channels, validation, version, rate_hz }) {
  setText(byId("node"), node);
  byId("no-model").hidden = !!model;
  byId("input-rows").replaceChildren(
    ...Object.entries(channels).map(([name, kind]) => named("input-row", name, unitOf(kind))),
  );
  const method = Object.values(validation)[0]?.method;
  setText(byId("model-note"), [method && `Mean errors: ${method}.`, model?.note].filter(Boolean).join(" "));
  showFacts("model-facts", [
    ["In use", model ? `${model.id} (${model.kind})` : "None"],
    model && ["Reads", model.inputs.join(", ")],
    model?.trained_on.length && [
      "Trained on",
      model.trained_on.length > 3 ? `${model.trained_on.length} runs` : model.trained_on.join(", "),
    ],
    ["Rate", `${rate_hz} Hz`],
    ["Software", `softherm ${version}`],
  ]);
}

export function showPanels(meta, state) {
  showSummary(meta, state);
  for (const row of byId("input-rows").children) {
    const name = row.dataset.name;
    showReading(
      row,
      state?.tick.inputs[name],
      unitOf(meta.channels[name]),
      state?.tick.input_flags[name],
      state?.words,
    );
  }
  const problems = state?.health.problems ?? [];
  byId("problems").hidden = !problems.length;
  fill(byId("problem-list"), "problem", problems, (item, { subject, what, advice, since }) => {
    setText(item.querySelector(".what"), `${capital(subject)}: ${what}`);
    setText(item.querySelector(".since"), `for ${duration(state.health.now - since)}`);
    setText(item.querySelector(".advice"), capital(advice));
  });
  showFacts("health", state ? healthFacts(state) : [["Daemon", "No data", "none"]]);
}

function showSummary(meta, state) {
  let [level, text] = ["bad", "Disconnected"];
  if (state) {
    const { tick, health } = state;
    const alarmed = Object.values(health.alarms).some(isRaised);
    if (alarmed) text = "Live, alarm";
    else if (meta.model && tick.quality !== "good") [level, text] = [tick.quality, `Live, ${tick.quality}`];
    else [level, text] = health.problems.length ? ["uncertain", "Needs attention"] : ["good", "Live"];
    setText(byId("clock"), timeOfDay(tick.ts));
  }
  setBadge(byId("summary"), level, text);
  document.title = `${meta?.node ?? "softherm"}: ${text}`;
}

function healthFacts({ tick, health }) {
  return [
    ...Object.entries(health.devices).map(([label, up]) =>
      up ? [label, "Answering", "good"] : [label, "Failing", "bad"],
    ),
    health.broker_connected ? ["Broker", "Connected", "good"] : ["Broker", "Not connected", "bad"],
    [
      "Backlog",
      health.backlog ? `${health.backlog.toLocaleString()} ticks` : "Empty",
      health.backlog ? "uncertain" : "",
    ],
    health.dropped && ["Dropped from the backlog", health.dropped.toLocaleString(), "bad"],
    !tick.clock_synced && ["Clock", "Not synchronised", "uncertain"],
    [
      "Missed ticks",
      `${health.missed_ticks.toLocaleString()} of ${(health.ticks + health.missed_ticks).toLocaleString()}`,
    ],
    ["Running for", duration(health.uptime_s)],
  ];
}
