// Follows each word's score, and says why a peak of it gave no event.
const PEAK_GAP = RATE / 5; // a peak is over once its score has been low for so many samples
const asScore = (score) => (score / ONE).toFixed(2);

class Unheard {
  constructor(spotter) {
    this.spotter = spotter;
    this.peaks = new Map(); // those that are not over, by label
  }

  // Returns the peaks that ended with this hop and gave no event, each with its `reason`.
  follow({ event, windowOpen }) {
    const { scores, samples } = this.spotter;
    if (event) this.latest = { ...event, sample: samples };
    for (let label = data.firstWord; label < scores.length; label++) {
      const [score, threshold] = [scores[label], this.spotter.threshold(label)];
      if (!score || 2 * score < threshold) continue;
      const peak = this.peaks.get(label) ?? { label, score: 0, first: samples };
      this.peaks.set(label, peak);
      if (peak.score < threshold) peak.closed = !windowOpen && data.needsWake[label];
      if (score > peak.score) Object.assign(peak, { score, threshold, sample: samples });
      peak.fired ||= event?.label === label;
      peak.last = samples;
    }
    const ended = [...this.peaks.values()].filter((peak) => samples - peak.last >= PEAK_GAP);
    ended.forEach((peak) => this.peaks.delete(peak.label));
    return ended.map((peak) => ({ ...peak, reason: this.explain(peak) })).filter((peak) => peak.reason);
  }

  explain({ fired, first, score, threshold, closed }) {
    if (fired) return undefined;
    const rival = this.latest?.sample >= first - 2 * PEAK_GAP ? this.latest : undefined;
    if (score < threshold) {
      const under = `Under its threshold of ${asScore(threshold)}`;
      // Beside a word that was heard, the lesser scores of others are no news.
      return rival ? undefined : `${under}${closed ? ", and the wake window was closed" : ""}.`;
    }
    if (closed) return `The wake window was closed: say “${data.wake}” first.`;
    return rival ? `“${data.labels[rival.label]}” won.` : "It came too soon after another word.";
  }
}
