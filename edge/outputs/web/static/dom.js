// Small helpers. Whatever comes from the daemon is set as text, never as markup.

export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setBadge(element, level, text) {
  if (element.dataset.level !== level) element.dataset.level = level;
  setText(element, text);
}

/** One child for each item. Children are reused, so that text can be selected while the page updates. */
export function fill(parent, template, items, show) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  items.forEach((item, index) => show(parent.children[index] ?? parent.appendChild(fromTemplate(template)), item));
}

export const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The daemon's explanations give the reason first, then what to try. */
export const firstSentence = (text) => text.split(/(?<=\.) /)[0];

export const isRaised = (alarm) => alarm === "high" || alarm === "low";

export const timeOfDay = (ms) => new Date(ms).toLocaleTimeString([], { hourCycle: "h23" });

export function figure(value, unit) {
  if (value == null) return "—";
  return unit ? value.toFixed(unit === "°C" ? 2 : 3) : String(Number(value.toFixed(3)));
}

export function duration(seconds) {
  const [size, unit] = [
    [86400, "days"],
    [3600, "h"],
    [60, "min"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}
