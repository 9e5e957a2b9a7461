// The ticks behind the trends: the daemon's history first, then what the page has seen.

const POINTS = 900;
const SILENCE_MS = 2500;

export class Trail {
  ticks = [];

  constructor(spanS, rateHz, history) {
    this.spanMs = 1000 * spanS;
    this.stepMs = this.spanMs / POINTS;
    const steps = history
      .slice(1)
      .map((tick, index) => tick.ts - history[index].ts)
      .sort((a, b) => a - b);
    const usualMs = Math.max(this.stepMs, 1000 / rateHz, steps[steps.length >> 1] ?? 0);
    this.gapMs = 2 * usualMs + SILENCE_MS;
    history.forEach((tick) => this.add(tick));
  }

  add(tick) {
    const ticks = this.ticks;
    while (ticks.at(-1)?.ts >= tick.ts) ticks.pop(); // the same tick again, or a clock that was set back
    const [before, last] = [ticks.at(-2), ticks.at(-1)];
    if (tick.ts - last?.ts > this.gapMs) ticks.push({ ts: last.ts + 1, gap: true });
    else if (last?.ts - before?.ts < this.stepMs && !before.gap) ticks.pop();
    ticks.push(tick);
    while (ticks[0].ts < tick.ts - this.spanMs) ticks.shift();
  }
}
