// The sites: a card with a trend for those chosen, and a table of them all when they are many.

import { siteTrend } from "./charts.js";
import { byId, capital, figure, firstSentence, fromTemplate, isRaised, setBadge, setText } from "./dom.js";

const FIRST_CARDS = 6;
const MOST_CARDS = 12;

/** Fill a card or a row. With no `value` at all, not even null, nothing is known. */
export function showReading(element, value, unit, flag, words) {
  const level = value === undefined ? "none" : (flag ?? "good").split(":")[0];
  setText(element.querySelector(".value"), figure(value, unit));
  setText(element.querySelector(".reason"), flag ? firstSentence(words[flag]) : "");
  setBadge(element.querySelector(".quality"), level, level === "none" ? "No data" : capital(level));
  return level;
}

export function named(template, name, unit) {
  const element = fromTemplate(template);
  element.dataset.name = name;
  setText(element.querySelector(".name"), name);
  setText(element.querySelector(".unit"), unit);
  return element;
}

export class Sites {
  cards = new Map();
  rows = new Map();

  /** `chose` is called when the user changes which sites have a card. */
  constructor(chose) {
    this.chose = chose;
  }

  get chosen() {
    return [...this.cards.keys()];
  }

  build(meta) {
    const many = meta.sites.length > FIRST_CARDS;
    const wanted = new URLSearchParams(location.hash.slice(1))
      .getAll("site")
      .filter((name) => meta.sites.includes(name));
    this.meta = meta;
    this.chosen.forEach((name) => this.#removeCard(name));
    const first = many && wanted.length ? [...new Set(wanted)].slice(0, MOST_CARDS) : meta.sites.slice(0, FIRST_CARDS);
    first.forEach((name) => this.#addCard(name));
    this.rows = new Map(many ? meta.sites.map((name) => [name, this.#row(name)]) : []);
    byId("site-rows").replaceChildren(...this.rows.values());
    byId("all-sites").hidden = !many;
  }

  show(state) {
    const tally = { good: 0, uncertain: 0, bad: 0 };
    const [sought, onlyFlagged] = [byId("filter").value.trim().toLowerCase(), byId("only-flagged").checked];
    for (const [name, row] of this.rows) {
      const level = this.#showSite(row, name, state);
      tally[level] += 1;
      const calm = level === "good" && !isRaised(state.health.alarms[name]);
      row.hidden = !name.toLowerCase().includes(sought) || (onlyFlagged && calm);
      row.querySelector("input").disabled = this.cards.size >= MOST_CARDS && !this.cards.has(name);
    }
    setText(byId("tally"), state ? `${tally.good} good, ${tally.uncertain} uncertain, ${tally.bad} bad` : "");
    for (const [name, { card }] of this.cards) {
      this.#showSite(card, name, state);
      setText(card.querySelector(".notes"), this.#notes(name, state));
    }
  }

  draw(ticks) {
    this.cards.forEach(({ trend }) => trend.draw(ticks));
  }

  #showSite(element, name, state) {
    const [unit, margin, alarm] = [this.meta.units[name], state?.tick.margins[name], state?.health.alarms[name]];
    const badge = element.querySelector(".alarm");
    badge.hidden = !isRaised(alarm);
    setBadge(badge, badge.hidden ? "none" : "bad", badge.hidden ? "" : `${capital(alarm)} alarm`);
    setText(element.querySelector(".margin"), margin == null ? "" : `± ${figure(margin, unit)}`);
    return showReading(element, state?.tick.values[name], unit, state?.tick.flags[name], state?.words);
  }

  #notes(name, state) {
    const unit = this.meta.units[name];
    const signed = (value) => `${value > 0 ? "+" : ""}${figure(value, unit)} ${unit}`;
    const [score, bias, error] = [this.meta.validation[name], this.meta.biases[name], state?.health.probe_errors[name]];
    const notes = [
      score && `Model's mean error ${figure(score.mae, unit)} ${unit}`,
      bias && `Corrected by ${signed(bias)} from spot checks`,
      error != null && `Off its real probe by ${signed(error)}`,
    ];
    return notes.filter(Boolean).join("\n");
  }

  #row(name) {
    const row = named("site-row", name, this.meta.units[name]);
    const box = row.querySelector("input");
    box.checked = this.cards.has(name);
    box.onchange = () => {
      if (box.checked) this.#addCard(name);
      else this.#removeCard(name);
      history.replaceState(null, "", `#${new URLSearchParams(this.chosen.map((site) => ["site", site]))}`);
      this.chose();
    };
    return row;
  }

  #addCard(name) {
    const unit = this.meta.units[name];
    const card = byId("cards").appendChild(named("site-card", name, unit));
    this.cards.set(name, { card, trend: siteTrend(card.querySelector(".chart"), name, unit) });
  }

  #removeCard(name) {
    const { card, trend } = this.cards.get(name);
    trend.remove();
    card.remove();
    this.cards.delete(name);
  }
}
