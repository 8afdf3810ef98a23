// Follows each word's score, and says why a peak of it gave no event.
const PEAK_GAP = RATE / 5; // a peak is over once its score has been low for so many samples
const asScore = (score) => (score / ONE).toFixed(score < ONE / 10 ? 3 : 2);

class Unheard {
  constructor(spotter) {
    this.spotter = spotter;
    this.peaks = new Map(); // those that are not over, by label
  }

  // Returns what ended with this hop and gave no event, each with its `reason`.
  follow({ event, report, unknownSince, windowOpen }) {
    const { scores, samples } = this.spotter;
    if (event) this.latest = { ...event, sample: samples };
    for (let label = data.firstWord; label < scores.length; label++) {
      const own = report?.label === label ? report : { score: scores[label], slots: [], doubt: null };
      const threshold = this.spotter.threshold(label);
      if (event?.label !== label && (!own.score || 2 * own.score < threshold)) continue;
      const peak = this.peaks.get(label) ?? { label, score: -1, first: samples };
      this.peaks.set(label, peak);
      if (peak.score < threshold) peak.closed = !windowOpen && data.needsWake[label];
      if (own.score > peak.score) Object.assign(peak, own, { threshold, sample: samples });
      peak.fired ||= event?.label === label;
      peak.last = samples;
    }
    // Speech that came to a pause needs a line of its own only if none of its peaks has one.
    const paused = unknownSince !== undefined;
    const ended = [...this.peaks.values()].filter((peak) => paused || samples - peak.last >= PEAK_GAP);
    ended.forEach((peak) => this.peaks.delete(peak.label));
    const found = ended.map((peak) => ({ ...peak, reason: this.explain(peak) })).filter((peak) => peak.reason);
    this.explained = found.at(-1)?.sample ?? this.explained;
    if (paused && !(this.explained >= unknownSince)) {
      found.push({ label: UNKNOWN, reason: "Nothing in the model fitted this speech from start to end." });
    }
    return found;
  }

  explain({ fired, first, score, threshold, closed, doubt }) {
    if (fired) return undefined;
    const rival = this.latest?.sample >= first - 2 * PEAK_GAP ? this.latest : undefined;
    if (doubt || score < threshold) {
      const reason = doubt ?? `Under its threshold of ${asScore(threshold)}.`;
      // Beside a word that was heard, the lesser scores of others are no news.
      return rival ? undefined : `${reason}${closed ? " The wake window was closed, too." : ""}`;
    }
    if (closed) return `The wake window was closed: say “${data.wake}” first.`;
    return rival ? `“${data.labels[rival.label]}” won.` : "It came too soon after another word.";
  }
}
