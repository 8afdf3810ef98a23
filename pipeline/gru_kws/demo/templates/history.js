// The strip that shows the last seconds of sound, with the events in them.
const HISTORY_HOPS = Math.round((8 * RATE) / data.hop);
const QUIETEST_DBFS = -70;

function levelOf(hop) {
  const mean = hop.reduce((sum, sample) => sum + sample, 0) / hop.length;
  const power = hop.reduce((sum, sample) => sum + (sample - mean) ** 2, 0) / hop.length;
  return Math.max(10 * Math.log10(power / ONE ** 2), QUIETEST_DBFS);
}

// As much of the text as fits in `room` pixels.
function shortened(pen, text, room) {
  const fits = (some) => pen.measureText(some).width <= room;
  if (fits(text)) return text;
  const kept = [...text];
  while (kept.length && !fits(`${kept.join("")}…`)) kept.pop();
  return kept.length ? `${kept.join("").trimEnd()}…` : "";
}

function drawHistory(canvas, hops) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const [pen, style] = [canvas.getContext("2d"), getComputedStyle(canvas)];
  const [step, middle] = [width / HISTORY_HOPS, (height + 18) / 2];
  const left = (index) => width - (hops.length - index) * step;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = style.color;
  pen.fillRect(0, middle - 0.5, width, 1);
  hops.forEach(({ dbfs }, index) => {
    const half = (1 - dbfs / QUIETEST_DBFS) ** 2 * (height - middle);
    pen.fillRect(left(index), middle - half, step + 0.4, 2 * half);
  });
  pen.fillStyle = style.getPropertyValue("--heard");
  pen.font = "600 13px system-ui, sans-serif";
  pen.textAlign = "right";
  let free = 0; // a label may reach back to the event before it
  hops.forEach(({ event }, index) => {
    if (!event) return;
    const end = left(index) - 4;
    pen.fillRect(left(index), 0, 1.5, height);
    pen.fillText(shortened(pen, data.labels[event.label], end - free), end, 13);
    free = end + 10;
  });
}
