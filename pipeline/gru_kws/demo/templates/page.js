// Connects a source to the spotter, and shows what it hears.
const byId = (id) => document.getElementById(id);
const rows = [...document.querySelectorAll(".word")];
const shown = new Float32Array(data.labels.length); // scores that fall slowly enough to be seen
let [hops, eventCount] = [[], 0];
let spotter, unheard;
let current; // the run of the source that is in use
let recording; // the last one that was read, for Replay

function add(parent, tag, textContent, className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent, className }));
}

// An event, or with a `reason` something that gave none.
function showEntry({ label, score, slots = [], reason, sample = spotter.samples }) {
  const title = label === UNKNOWN ? "Not understood" : data.labels[label];
  const values = slots.map(([name, value]) => `${name}: ${value}`).join(" · ");
  const item = Object.assign(document.createElement("li"), { className: reason ? "unheard" : "event" });
  add(item, "small", `${(sample / RATE).toFixed(2)} s`);
  add(item, "bdi", title);
  add(item, "small", label === UNKNOWN ? "" : asScore(score));
  if (values) add(item, "span", values, "detail slots");
  if (reason) add(item, "span", reason, "detail");
  byId("events").prepend(item);
  if (!reason) byId("count").value = ++eventCount;
  showLatest(title, reason ?? values, Boolean(reason));
}

function showLatest(title = "", detail = "", faint = false) {
  const latest = byId("latest");
  latest.classList.toggle("faint", faint);
  [latest.firstChild.textContent, latest.lastChild.textContent] = [title, detail];
}

function showLesson({ label, verdict = "", left }) {
  const times = ["", "once", "twice", "three times"][left];
  const next = left ? `Say it ${times}, and pause after each.` : "Learned. Say it again to try it.";
  showLatest(data.labels[label], `${verdict} ${next}`.trim(), left > 0);
}

async function learn(label) {
  if (!current) await start("Listening", openMicrophone);
  if (!current) return;
  spotter.learn(label);
  showLesson({ label, left: TAKES });
}

function onHop(hop) {
  hops.push({ dbfs: levelOf(spotter.hop), event: hop.event });
  if (hops.length > HISTORY_HOPS) hops.shift();
  if (hop.lesson) return hop.lesson.verdict && showLesson(hop.lesson);
  const fall = (ONE * data.hop) / RATE;
  spotter.scores.forEach((score, at) => (shown[at] = Math.max(score, shown[at] - fall)));
  unheard.follow(hop).forEach(showEntry);
  if (hop.event) showEntry(hop.event);
}

function draw() {
  const lastSecond = current ? hops.slice(-Math.round(RATE / data.hop)) : [];
  for (const row of rows) {
    const label = Number(row.dataset.label);
    row.querySelector("i").style.width = `${(100 * shown[label]) / ONE}%`;
    row.querySelector("u").style.left = `${(100 * spotter.threshold(label)) / ONE}%`;
    row.classList.toggle("heard", lastSecond.some(({ event }) => event?.label === label));
  }
  const dbfs = Math.max(QUIETEST_DBFS, ...lastSecond.slice(-10).map((each) => each.dbfs));
  byId("level").querySelector("i").style.width = `${100 * (1 - dbfs / QUIETEST_DBFS)}%`;
  byId("level").querySelector("output").value = dbfs > QUIETEST_DBFS ? `${dbfs.toFixed(0)} dBFS` : "–";
  if (byId("window")) {
    const open = (byId("window").ariaPressed = spotter.windowOpen);
    const texts = current
      ? ["Waiting for the wake phrase", "Ready for a command"]
      : ["Wake window closed", "Wake window starts open"];
    byId("window").textContent = texts[Number(open)];
  }
  drawHistory(byId("history"), hops);
}

let drawing = false;
function drawSoon() {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    draw();
  });
}

function setSensitivity() {
  spotter.sensitivity = byId("setting").value = byId("sensitivity").valueAsNumber;
  drawSoon();
}

function showState(status) {
  byId("status").textContent = status;
  byId("stop").disabled = !current;
  byId("skip").disabled = !current?.skip;
  byId("replay").disabled = !recording;
  draw();
}

// One use of a source. Whatever the source takes, it registers with `onStop` to be given back.
class Run {
  #endings = [];
  context = new AudioContext();

  constructor() {
    // Safari starts a context suspended, and suspends it again for a call or another tab.
    const resume = () => this.context.state === "closed" || this.context.resume().catch(() => {});
    this.context.onstatechange = this.resume = resume;
    resume();
    this.onStop(() => this.context.close());
  }

  take = (samples) => {
    if (current !== this) return;
    spotter.process(samples, onHop);
    drawSoon();
  };

  finish = () => current === this && stop("Finished");

  // The run may be over already, since the browser's question can stay open for any time.
  onStop = (ending) => (this.#endings ? this.#endings.push(ending) : ending());

  stop() {
    this.#endings.forEach((ending) => ending());
    this.#endings = undefined;
  }
}

function stop(status = "Stopped") {
  if (current) spotter.windowOpen = false;
  current?.stop();
  current = undefined;
  shown.fill(0);
  showState(status);
}

// `open` starts a source on a Run. The wake window starts open if it was opened by hand.
async function start(status, open, windowOpen = opensByHand()) {
  stop();
  const run = (current = new Run());
  [hops, eventCount, unheard] = [[], 0, new Unheard(spotter)];
  byId("problem").textContent = byId("count").value = "";
  byId("events").replaceChildren();
  showLatest();
  spotter.restart();
  spotter.windowOpen = windowOpen;
  setSensitivity();
  showState("Opening…");
  try {
    run.skip = await open(run);
    run.resume();
    if (current === run) showState(status);
  } catch (error) {
    if (current !== run) return;
    stop("Ready");
    byId("problem").textContent = error.message;
  }
}

function opensByHand() {
  return !current && spotter.windowOpen;
}

function play(file) {
  if (!file) return;
  const [status, windowOpen] = [`Playing ${file.name}`, opensByHand()];
  return start(status, async (run) => {
    const samples = await readRecording(file);
    if (current !== run) return undefined;
    recording = { status, samples, windowOpen };
    return playRecording(run, samples);
  });
}

function replay() {
  const { status, samples, windowOpen } = recording;
  return start(status, (run) => playRecording(run, samples), windowOpen || opensByHand());
}

function connect() {
  byId("microphone").onclick = () => start("Listening", openMicrophone);
  byId("choose").onclick = () => byId("file").click();
  byId("file").onchange = () => {
    play(byId("file").files[0]);
    byId("file").value = "";
  };
  byId("example")?.addEventListener("click", () =>
    play(new File([fromBase64(data.example)], "an example in a synthesized voice", { type: "audio/wav" })),
  );
  byId("window")?.addEventListener("click", () => {
    spotter.windowOpen = !spotter.windowOpen;
    draw();
  });
  for (const button of document.querySelectorAll("#learn button")) {
    button.onclick = () => learn(Number(button.value));
  }
  byId("replay").onclick = replay;
  byId("skip").onclick = () => current.skip();
  byId("stop").onclick = window.onpagehide = () => stop();
  byId("sensitivity").oninput = setSensitivity;
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") play(event.dataTransfer.files[0]);
  };
  window.onresize = drawSoon;
  setSensitivity();
  showState("Ready");
}

Spotter.create().then(
  (created) => {
    spotter = created;
    connect();
  },
  () => (byId("problem").textContent = "This browser cannot run WebAssembly. Try a newer one."),
);
