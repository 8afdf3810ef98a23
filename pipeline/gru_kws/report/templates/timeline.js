// Draws the lanes of one recording on a shared time axis, and moves one cursor through them.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("frames").textContent);
const [slider, sound] = [byId("frame"), byId("sound")];
const frames = data.scores.length;
const { peaks, wake_windows: windows } = JSON.parse(byId("found").textContent);
const frameAt = (time) => Math.round(time / data.step) - 1;
const ASLEEP = "#8a93a055";
const GREY = "#8a93a0";
const OPEN = "#2fa56b";
const RAMPS = {
  unsigned: [[247, 250, 255], [106, 165, 255], [16, 42, 100]],
  signed: [[24, 78, 170], [247, 247, 247], [190, 60, 10]],
};
const readouts = [];

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// `describe` gives the text beside the lane for a frame.
function addLane(title, height, describe, parent = "lanes") {
  const lane = add(byId(parent), "div", { className: "lane" });
  const heading = add(lane, "div");
  add(heading, "h3", { textContent: title });
  const plot = add(lane, "div", { className: "plot" });
  const canvas = add(plot, "canvas");
  canvas.style.height = `${height}px`;
  const output = add(lane, "output");
  readouts.push((frame) => (output.textContent = describe(frame)));
  plot.onpointerdown = plot.onpointermove = (event) => {
    if (!event.buttons) return;
    event.preventDefault();
    seek(Math.floor((event.offsetX / plot.clientWidth) * frames));
  };
  return { heading, canvas };
}

// Calls `paint(pen, pixels a frame, height)` whenever the canvas changes size.
function keepDrawn(canvas, paint) {
  new ResizeObserver(() => {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textAlign = "center";
    paint(pen, width / frames, height);
  }).observe(canvas);
}

function shadeSleep(pen, step, height) {
  pen.beginPath();
  data.awake.forEach((awake, frame) => awake || pen.rect(frame * step, 0, step, height));
  pen.fillStyle = ASLEEP;
  pen.fill();
}

function waveLane() {
  const [lows, highs] = data.wave;
  const sizes = highs.map((high, index) => Math.max(high, -lows[index], 1));
  const [top, parts] = [Math.max(...sizes), sizes.length / frames];
  const { canvas } = addLane("Waveform", 96, (frame) => {
    const peak = Math.max(...sizes.slice(frame * parts, (frame + 1) * parts));
    return `peak ${(20 * Math.log10(peak / 32768)).toFixed(0)} dBFS`;
  });
  keepDrawn(canvas, (pen, step, height) => {
    const half = (height - 18) / 2;
    shadeSleep(pen, step, 2 * half);
    pen.fillStyle = "#3f7fe0";
    highs.forEach((high, index) => {
      const size = Math.max(((high - lows[index]) / top) * half, 1);
      pen.fillRect((index * step) / parts, half * (1 - high / top), step / parts + 0.4, size);
    });
    pen.fillStyle = GREY;
    const every = Math.ceil((100 * data.step) / step) / 2;
    for (let time = every; time < frames * data.step - every / 3; time += every) {
      pen.fillText(`${time} s`, (time / data.step) * step, height - 3);
    }
  });
}

function windowLane() {
  const isOpen = (frame) => windows.some(([from, to]) => frameAt(from) <= frame && frame <= frameAt(to));
  const { canvas } = addLane("Wake window", 16, (frame) => (isOpen(frame) ? "open" : "closed"));
  canvas.id = "window";
  keepDrawn(canvas, (pen, step, height) => {
    pen.fillStyle = GREY;
    pen.fillRect(0, height / 2, frames * step, 1);
    pen.fillStyle = OPEN;
    for (const [from, to] of windows) {
      pen.fillRect((frameAt(from) + 0.5) * step, 0, (frameAt(to) - frameAt(from)) * step, height);
    }
  });
}

function scoreLane() {
  const colour = (label) => (label < data.firstWord ? GREY : `oklch(0.62 0.17 ${label * 137.5})`);
  const { canvas, heading } = addLane("Scores", 130, (frame) =>
    data.labels
      .map((label, index) => [data.scores[frame][index], label])
      .sort((a, b) => b[0] - a[0])
      .slice(0, 3)
      .map(([score, label]) => `${score.toFixed(2)}  ${label}`)
      .join("\n"),
  );
  add(heading, "small", { textContent: "a dash is the threshold, a full dot an event, and grey other speech" });
  keepDrawn(canvas, (pen, step, height) => {
    const y = (score) => height - 1 - score * (height - 20);
    const line = (style, values) => {
      pen.strokeStyle = style;
      pen.beginPath();
      values.forEach((value, frame) => pen.lineTo((frame + 0.5) * step, y(value)));
      pen.stroke();
    };
    shadeSleep(pen, step, height);
    for (let label = 1; label < data.labels.length; label++) {
      pen.lineWidth = label < data.firstWord ? 1 : 2;
      line(colour(label), data.scores.map((scores) => scores[label]));
    }
    pen.font = "bold 12px system-ui, sans-serif";
    let free = 0; // a number that would overprint the one before it is left out
    peaks.forEach(({ time, word, score, threshold, heard }, index) => {
      const x = (frameAt(time) + 0.5) * step;
      pen.fillStyle = pen.strokeStyle = colour(data.labels.indexOf(word));
      if (x >= free) {
        pen.fillText(index + 1, x, 12);
        free = x + 16;
      }
      if (word === null) return;
      pen.fillRect(x - 10, y(threshold) - 1, 20, 2);
      pen.beginPath();
      pen.arc(x, y(score), 4, 0, 2 * Math.PI);
      heard ? pen.fill() : pen.stroke();
    });
  });
}

function cellLane({ title, rows, low, high, bytes }) {
  const levels = Uint8Array.from(atob(bytes), (character) => character.charCodeAt(0));
  const ramp = RAMPS[low < 0 ? "signed" : "unsigned"];
  const describe = (frame) => {
    if (!data.awake[frame]) return "asleep";
    const column = levels.subarray(frame * rows, (frame + 1) * rows);
    const show = (level) => (low + (level / 255) * (high - low)).toFixed(2);
    const mean = column.reduce((sum, level) => sum + level, 0) / rows;
    return `mean ${show(mean)}\n${show(Math.min(...column))} to ${show(Math.max(...column))}`;
  };
  const { canvas, heading } = addLane(title, Math.min(Math.max(rows, 80), 256), describe, "network");
  const scale = add(heading, "small", { className: "scale", textContent: low });
  add(scale, "i").style.background = `linear-gradient(90deg, ${ramp.map((c) => `rgb(${c})`)})`;
  scale.append(high);

  Object.assign(canvas, { className: "cells", width: frames, height: rows });
  const image = new ImageData(frames, rows);
  levels.forEach((level, index) => {
    const frame = Math.floor(index / rows);
    if (!data.awake[frame]) return;
    const [from, to] = ramp.slice(level >> 7);
    const pixel = from.map((part, channel) => part + ((to[channel] - part) * (level & 127)) / 127);
    image.data.set([...pixel, 255], 4 * ((rows - 1 - (index % rows)) * frames + frame));
  });
  const pen = canvas.getContext("2d");
  pen.putImageData(image, 0, 0);
  shadeSleep(pen, 1, rows);
}

function show(wanted) {
  slider.value = wanted;
  const frame = slider.valueAsNumber;
  byId("timeline").style.setProperty("--cursor", `${(100 * (frame + 0.5)) / frames}%`);
  byId("now").textContent = `${((frame + 1) * data.step).toFixed(2)} s, frame ${frame}`;
  readouts.forEach((update) => update(frame));
}

function seek(frame) {
  show(frame);
  sound.currentTime = slider.valueAsNumber * data.step;
}

function follow() {
  byId("play").textContent = sound.paused ? "Play" : "Pause";
  if (sound.ended) show(frames - 1);
  if (sound.paused) return;
  show(Math.floor(sound.currentTime / data.step));
  requestAnimationFrame(follow);
}

waveLane();
if (windows) windowLane();
scoreLane();
data.lanes.forEach(cellLane);
slider.max = frames - 1;
slider.oninput = () => seek(slider.valueAsNumber);
byId("back").onclick = () => seek(slider.valueAsNumber - 1);
byId("forward").onclick = () => seek(slider.valueAsNumber + 1);
byId("play").onclick = () => (sound.paused ? sound.play() : sound.pause());
sound.onplay = follow;
document.querySelectorAll("#peaks button").forEach((button, index) => {
  button.onclick = () => seek(frameAt(peaks[index].time));
});
// The arrow keys step from anywhere, but for the controls that have their own use for them.
document.onkeydown = (event) => {
  const steps = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const modified = event.altKey || event.ctrlKey || event.metaKey;
  if (!steps || modified || event.target.matches("input, audio, [tabindex]")) return;
  event.preventDefault();
  seek(slider.valueAsNumber + steps);
};
seek(peaks.length ? frameAt(peaks[0].time) : 0);
