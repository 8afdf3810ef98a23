// A recording, as a source of the same 16 kHz samples that `gru-kws detect` takes from it.
const MAX_MEGABYTES = 100;
const MAX_MINUTES = 30;

// In seconds, and without decoding the file, which for hours of MP3 would take gigabytes.
function durationOf(file) {
  const player = Object.assign(new Audio(), { preload: "metadata" });
  const address = (player.src = URL.createObjectURL(file));
  return new Promise((resolve, reject) => {
    player.onerror = reject;
    player.onloadedmetadata = player.ondurationchange = () => {
      if (Number.isFinite(player.duration)) resolve(player.duration);
      // What a browser has recorded states no length, so the player must find the end.
      else player.currentTime = Number.MAX_SAFE_INTEGER;
    };
    player.onseeked = () => resolve(player.currentTime);
  }).finally(() => {
    player.removeAttribute("src");
    player.load();
    URL.revokeObjectURL(address);
  });
}

// Scales a channel to 16 bits, in place. Chromium divides positive samples by the largest that
// their format holds, such as 32767, and others by one more. The steps between values show which.
function toIntegerScale(samples) {
  const isWhole = (value) => Math.abs(value - Math.round(value)) < 0.01;
  const steps = [ONE, ONE - 1, 127].find((top) => samples.every((x) => x <= 0 || isWhole(x * top)));
  const positive = steps % 2 ? (ONE * steps) / (steps + 1) : ONE;
  samples.forEach((x, at) => (samples[at] = toSample(x * (x > 0 ? positive : ONE))));
  return samples;
}

// The mean of the channels, with those in opposite phase turned over so that none cancels.
function mono(channels) {
  if (channels.length === 1) return channels[0];
  const total = (values) => values.reduce((sum, value) => sum + value, 0);
  const covariance = (a, b) =>
    a.reduce((sum, x, at) => sum + x * b[at], 0) - (total(a) * total(b)) / a.length;
  const sizes = channels.map((each) => Math.sqrt(Math.max(covariance(each, each), 0)));
  const main = sizes.findIndex((size) => size >= Math.max(...sizes) / 2);
  const signs = channels.map((each, index) =>
    covariance(each, channels[main]) < -0.5 * sizes[index] * sizes[main] ? -1 : 1,
  );
  return channels[0].map((_, at) =>
    toSample(channels.reduce((sum, each, index) => sum + signs[index] * each[at], 0) / signs.length),
  );
}

async function readRecording(file) {
  const refuse = (reason) => {
    throw new Error(`${file.name} is ${reason}.`);
  };
  const unreadable = () => refuse("no recording that this browser can read");
  const check = (seconds) => {
    if (seconds > MAX_MINUTES * 60) refuse(`over ${MAX_MINUTES} minutes long: cut out a part of it`);
  };
  check(await durationOf(file).catch(unreadable));
  if (file.size > MAX_MEGABYTES * 2 ** 20) refuse(`over ${MAX_MEGABYTES} MB: cut out a part of it`);
  const decoder = new OfflineAudioContext(1, 1, RATE);
  const buffer = await decoder.decodeAudioData(await file.arrayBuffer()).catch(unreadable);
  check(buffer.duration); // some files understate their length
  const channels = Array.from({ length: buffer.numberOfChannels }, (_, index) =>
    toIntegerScale(buffer.getChannelData(index)),
  );
  // An event comes a little after its word, which may be the last sound.
  const samples = new Int16Array(buffer.length + data.tail);
  samples.set(mono(channels));
  return samples;
}

// Plays the samples aloud, and passes them on as they sound. Returns a function that skips ahead.
function playRecording({ context, take, finish, onStop }, samples) {
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
  buffer.getChannelData(0).forEach((_, at, aloud) => (aloud[at] = samples[at] / ONE));
  const speaker = new AudioBufferSourceNode(context, { buffer });
  speaker.connect(context.destination);
  speaker.start();
  const began = performance.now();
  let [done, skipping] = [0, false];
  const timer = setInterval(() => {
    const due = skipping ? Infinity : Math.floor(((performance.now() - began) / 1000) * RATE);
    const piece = samples.subarray(done, Math.min(due, done + 10 * RATE)); // so the page responds
    done += piece.length;
    take(piece);
    if (done === samples.length) finish();
  }, 20);
  onStop(() => clearInterval(timer));
  return () => {
    skipping = true;
    speaker.stop();
  };
}
