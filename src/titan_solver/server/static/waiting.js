// A line for work under way: what it is doing, for how long, what holds it up, and Stop.
import { fromTemplate } from "./dom.js";

const SILENT_SECONDS = 5;
const DELAY_LINGERS_SECONDS = 2;
const now = () => performance.now() / 1000;
const duration = (seconds) =>
  seconds < 60
    ? `${Math.floor(seconds)} s`
    : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;

export class Waiting {
  #ui = fromTemplate("waiting-line");
  #controller = null;
  #start;
  #heard;
  #delay;
  #phase;

  constructor(place) {
    place.replaceChildren(this.#ui.root);
    this.#ui.stop.addEventListener("click", () => this.stop());
  }

  get isBusy() {
    return this.#controller !== null;
  }

  stop() {
    this.#controller?.abort();
  }

  // Show the line while `work(signal, listen)` runs. It gives `listen` the server's events.
  async during(doing, work) {
    const { root, bar } = this.#ui;
    this.#controller = new AbortController();
    this.#start = this.#heard = now();
    this.#delay = this.#phase = null;
    this.#ui.doing.textContent = doing;
    root.hidden = false;
    bar.hidden = true;
    this.#tick();
    const timer = setInterval(() => this.#tick(), 500);
    try {
      return await work(this.#controller.signal, (event) => this.#hear(event));
    } finally {
      clearInterval(timer);
      root.hidden = true;
      this.#controller = null;
    }
  }

  #hear(event) {
    const { doing, bar } = this.#ui;
    if (event.delay) {
      const pause = event.seconds >= 1 ? ` The pause is ${duration(event.seconds)}.` : "";
      this.#delay = { cause: `${event.delay}.${pause}`, until: now() + event.seconds };
    } else this.#heard = now();
    if (event.phase) {
      this.#phase = event.phase;
      doing.textContent = event.about;
    }
    if (event.total) {
      Object.assign(bar, { hidden: false, max: event.total, value: event.done });
      doing.textContent = `${event.done.toLocaleString("en")} of ${event.total.toLocaleString("en")} rows done`;
    }
    this.#tick();
  }

  #tick() {
    const { clock, cause } = this.#ui;
    clock.textContent = `${duration(now() - this.#start)} so far`;
    const text = this.#cause();
    if (cause.textContent !== text) cause.textContent = text;
  }

  #cause() {
    if (this.#delay && now() < this.#delay.until + DELAY_LINGERS_SECONDS) return this.#delay.cause;
    const isAtModel = this.#phase ? this.#phase !== "run" : !this.#ui.bar.hidden;
    return isAtModel && now() - this.#heard > SILENT_SECONDS
      ? "The model has not replied yet."
      : "";
  }
}
