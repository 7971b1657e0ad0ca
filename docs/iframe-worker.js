// A page that is opened from disk may not start a web worker, so the search runs in a hidden frame.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(url) {
      const frame = Object.assign(document.createElement("iframe"), { hidden: true });
      document.body.append(frame);
      this.inner = frame.contentWindow;
      this.inner.postMessage = (data) => this.onmessage?.({ data: structuredClone(data) });
      const script = Object.assign(frame.contentDocument.createElement("script"), { src: url });
      this.loaded = new Promise((resolve) => (script.onload = resolve));
      frame.contentDocument.head.append(script);
    }

    postMessage(data) {
      // A copy, as a worker would get, since the search changes what it is given.
      const message = new MessageEvent("message", { data: structuredClone(data) });
      this.loaded.then(() => this.inner.dispatchEvent(message));
    }

    terminate() {
      this.inner.frameElement.remove();
    }
  };
}
