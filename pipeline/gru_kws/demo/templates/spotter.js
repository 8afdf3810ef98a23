// The generated C as WebAssembly. Scores and thresholds are Q15, as on the device.
const RATE = 16000;
const ONE = 32768;
const UNKNOWN = 1; // the label of speech that gave no command
const TAKES = 3;
const VERDICTS = [, "Good.", "Too short.", "Too long.", "Too noisy.", "Unlike the others."]; // kws_take_t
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
    this.c.kws_set_word_enabled(this.state, UNKNOWN, true);
    this.c.browser_load_learned?.();
    this.samples = 0;
    this.learning = undefined;
  }

  // The next samples teach the phrase with this label.
  learn(label) {
    this.c.kws_lesson_begin(this.c.browser_lesson());
    this.learning = label;
  }

  #lessonStep() {
    const [label, verdict] = [this.learning, VERDICTS[this.c.browser_lesson_step()]];
    const left = TAKES - this.c.kws_lesson_takes(this.c.browser_lesson());
    if (!left) {
      this.c.browser_finish_lesson(label);
      this.learning = undefined;
    }
    return { lesson: { label, verdict, left } };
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

  #text(address) {
    const bytes = new Uint8Array(this.c.memory.buffer, address);
    return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  }

  // Runs a hop, and reads the found_t of browser.c. Each slot is a pair of a name and a value.
  #step() {
    const wasOpen = this.windowOpen;
    const found = new Int32Array(this.c.memory.buffer, this.c.browser_step());
    const [label, score, length, reportLabel, reportScore, doubt, count] = found;
    const slots = Array.from({ length: count }, (_, index) => {
      const [name, value, number, decimals] = found.subarray(7 + 4 * index);
      return [this.#text(name), value ? this.#text(value) : number / 10 ** decimals];
    });
    const hop = { windowOpen: wasOpen && this.windowOpen };
    if (reportLabel) hop.report = { label: reportLabel, score: reportScore, doubt: data.doubts[doubt], slots };
    if (label === UNKNOWN) hop.unknownSince = this.samples - length;
    else if (label) hop.event = { label, score, slots: label === reportLabel ? slots : [] };
    return hop;
  }

  // Takes 16 kHz samples on the 16-bit scale, and gives `onHop` what each hop found.
  process(samples, onHop) {
    for (const sample of samples) {
      this.hop[this.samples++ % data.hop] = toSample(sample);
      if (this.samples % data.hop === 0) onHop(this.learning ? this.#lessonStep() : this.#step());
    }
  }
}
