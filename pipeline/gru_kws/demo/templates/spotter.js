// The generated C as WebAssembly. Scores and thresholds are Q15, as on the device.
const RATE = 16000;
const ONE = 32768;
const data = JSON.parse(document.getElementById("data").textContent);

function fromBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

// Rounds to 16 bits, with ties to even as in NumPy.
function toSample(value) {
  const rounded = Math.round(value);
  return Math.min(Math.max(rounded - value === 0.5 ? rounded & ~1 : rounded, -ONE), ONE - 1);
}

class Spotter {
  static async create() {
    const { instance } = await WebAssembly.instantiate(fromBase64(data.module));
    return new Spotter(instance.exports);
  }

  constructor(c) {
    this.c = c;
    this.state = c.browser_state();
    this.hop = new Int16Array(c.memory.buffer, c.browser_hop(), data.hop);
    this.restart();
  }

  restart() {
    this.c.kws_init(this.state);
    this.samples = 0;
  }

  get scores() {
    return new Int16Array(this.c.memory.buffer, this.c.kws_scores(this.state), data.labels.length);
  }

  get windowOpen() {
    return Boolean(this.c.kws_is_window_open(this.state));
  }

  set windowOpen(open) {
    this.c.kws_set_window_open(this.state, open);
  }

  set sensitivity(value) {
    this.c.kws_set_sensitivity(this.state, value);
  }

  threshold(label) {
    return this.c.browser_threshold(label);
  }

  // Takes 16 kHz samples on the 16-bit scale. After each hop, `onHop` gets its event, if any.
  process(samples, onHop) {
    for (const sample of samples) {
      this.hop[this.samples++ % data.hop] = toSample(sample);
      if (this.samples % data.hop) continue;
      const windowOpen = this.windowOpen;
      const label = this.c.browser_step();
      onHop({ windowOpen, event: label ? { label, score: this.scores[label] } : undefined });
    }
  }
}
