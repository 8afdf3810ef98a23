// The microphone, as a source of 16 kHz samples.
const WORKLET = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([[samples]]) {
    if (samples) this.port.postMessage(samples);
    return true;
  }
});`;

// Some browsers give the microphone only at its own rate. This is a windowed-sinc filter that
// passes the front end's band, and it returns a function from one block to the next samples.
function resampler(rate) {
  const PHASES = 256;
  const step = rate / RATE;
  const reach = Math.ceil(32 * Math.max(step, 1));
  const cutoff = Math.min(1 / step, 1);
  const kernel = Float32Array.from({ length: (reach + 1) * PHASES + 1 }, (_, index) => {
    const distance = index / PHASES;
    const angle = Math.PI * cutoff * distance;
    const taper = Math.cos((Math.PI / 2) * Math.min(distance / reach, 1)) ** 2;
    return cutoff * taper * (index ? Math.sin(angle) / angle : 1);
  });
  let held = new Array(reach).fill(0);
  let at = reach;
  return (block) => {
    const samples = [];
    for (held = held.concat(Array.from(block)); at + reach < held.length; at += step) {
      let sum = 0;
      for (let index = Math.ceil(at - reach); index <= at + reach; index++) {
        sum += held[index] * kernel[Math.round(Math.abs(index - at) * PHASES)];
      }
      samples.push(sum);
    }
    const used = Math.floor(at - reach);
    held = held.slice(used);
    at -= used;
    return samples;
  };
}

async function openMicrophone({ context, take, finish, onStop }) {
  if (!navigator.mediaDevices) {
    throw new Error("This browser offers the microphone only to a saved file or an https address.");
  }
  // A device has none of the processing that browsers add for calls.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(
      error.name === "NotAllowedError"
        ? "The microphone was refused. Allow it for this page, or open a recording."
        : "No microphone could be opened. Connect one, or open a recording.",
    );
  });
  // This comes before anything that can fail, so that no path keeps the microphone.
  onStop(() => stream.getTracks().forEach((track) => track.stop()));
  stream.getAudioTracks()[0].onended = finish;
  await context.audioWorklet.addModule(`data:text/javascript,${encodeURIComponent(WORKLET)}`);
  const tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
  const resample = resampler(context.sampleRate);
  tap.port.onmessage = (message) => take(resample(message.data).map((sample) => sample * ONE));
  context.createMediaStreamSource(stream).connect(tap).connect(context.destination);
}
