/* The Data page: uploads with progress, and the actions that layouts/data_page/controls.py marks. */
(function () {
  const route = () => `${location.pathname.replace(/\/?$/, "/")}data`;
  const openReview = () => document.querySelector("[data-review]")?.dataset.review;
  const megabytes = (bytes) => `${(bytes / 2 ** 20).toLocaleString("en", { maximumFractionDigits: 1 })} MB`;
  class Cancelled extends Error {}

  // One thing at a time, so that saving never overtakes the correction typed just before it.
  let queue = Promise.resolve();
  let waiting = 0;
  function inTurn(work) {
    waiting++;
    document.documentElement.dataset.busy = "data";
    queue = queue.then(work).catch((error) => cohortLens.say(error.message, true)).finally(() => {
      if (!--waiting) delete document.documentElement.dataset.busy;
    });
  }

  function send(method, url, body, { signal, onProgress } = {}) {
    return new Promise((resolve, reject) => {
      if (signal?.aborted) return reject(new Cancelled());
      const request = new XMLHttpRequest();
      request.open(method, url);
      request.setRequestHeader("Content-Type", body instanceof Blob ? "application/octet-stream" : "application/json");
      request.upload.onprogress = (event) => onProgress?.(event.loaded);
      request.onload = () => {
        if (request.status !== 200) {
          return reject(new Error(`The server, or a proxy before it, refused this (${request.status} ${request.statusText}).`));
        }
        const answer = JSON.parse(request.responseText);
        answer.failed ? reject(new Error(answer.say)) : resolve(answer);
      };
      request.onerror = () => reject(new Error("The connection to CohortLens was lost. Try again."));
      request.onabort = () => reject(new Cancelled());
      signal?.addEventListener("abort", () => request.abort());
      request.send(body);
    });
  }
  const ask = (asked, how) => send("POST", route(), JSON.stringify(asked), how);

  function act(asked, control) {
    const { confirm: question, ...rest } = { review: openReview(), open: cohortLens.view().dataset, ...asked };
    if (question && !confirm(question)) return;
    inTurn(async () => {
      try {
        cohortLens.go(await ask(rest));
      } catch (error) {
        // A refused choice must not stay on show.
        if (control?.options) [...control.options].forEach((option) => (option.selected = option.value === control.before));
        throw error;
      }
    });
  }

  /* Bring sources into the open review or a new one. `work` gets its ID, a way to show progress, and a signal. */
  function bringIn(work) {
    const existing = openReview();
    inTurn(async () => {
      const make = (tag, props) => Object.assign(document.createElement(tag), props);
      const stop = new AbortController();
      const [words, bar] = [make("span"), make("progress", { ariaLabel: "Progress" })];
      const box = document.getElementById("data-activity");
      box.replaceChildren(bar, words, make("button", { textContent: "Cancel", onclick: () => stop.abort() }));
      const show = (text, done, total) => {
        words.textContent = done === undefined ? text : `${text} ${megabytes(done)}${total ? ` of ${megabytes(total)}` : ""}`;
        total ? Object.assign(bar, { max: total, value: done }) : bar.removeAttribute("value");
      };
      let review = existing;
      try {
        review ??= (await ask({ action: "start" })).review;
        const change = await work(review, show, stop.signal);
        box.replaceChildren();
        if (box.isConnected) cohortLens.go(change);
        else cohortLens.say("Your files are ready for review on the Data page.");
      } catch (error) {
        if (review && !existing) await ask({ action: "discard", review }).catch(() => {});
        if (error instanceof Cancelled) return box.replaceChildren();
        if (!box.isConnected) throw error;
        box.replaceChildren(make("p", { className: "refusal", role: "alert", textContent: error.message }));
      }
    });
  }

  /* `listing` is a promise of [name, File] pairs. */
  function upload(listing) {
    bringIn(async (review, show, signal) => {
      const files = (await listing).filter(([name]) => !/(^|\/)\./.test(name));
      const total = files.reduce((sum, [, file]) => sum + file.size, 0);
      await ask({ action: "announce", review, files: files.map(([name, file]) => [name, file.size]) });
      let sent = 0;
      for (const [index, [, file]] of files.entries()) {
        const onProgress = (loaded) => show("Uploading", sent + loaded, total);
        await send("PUT", `${route()}/${review}/${index}`, file, { signal, onProgress });
        sent += file.size;
      }
      show("Reading…");
      return ask({ action: "uploaded", review }, { signal });
    });
  }

  function download(asked) {
    bringIn(async (review, show, signal) => {
      show("Connecting…");
      const poll = setInterval(async () => {
        const [done, total] = (await ask({ action: "progress", review }).catch(() => ({}))).bytes ?? [];
        if (done) done === total ? show("Reading…") : show("Downloading", done, total);
      }, 250);
      return ask({ ...asked, review }, { signal }).finally(() => clearInterval(poll));
    });
  }

  async function filesIn(entry) {
    if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((ok, fail) => entry.file(ok, fail))]];
    const [reader, found] = [entry.createReader(), []];
    for (let batch; (batch = await new Promise((ok, fail) => reader.readEntries(ok, fail))).length; ) {
      for (const inner of batch) found.push(...(await filesIn(inner)));
    }
    return found;
  }

  function pick(kind) {
    const input = Object.assign(document.createElement("input"), { type: "file", multiple: true, webkitdirectory: kind === "folder" });
    input.onchange = () => upload([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
    input.click();
  }

  document.addEventListener("click", (event) => {
    const button = event.target.closest(".data-page button, button[data-act]");
    if (button?.dataset.pick) pick(button.dataset.pick);
    if (button?.dataset.act) act(JSON.parse(button.dataset.act));
  });
  document.addEventListener("focusin", (event) => {
    if (event.target.matches(".data-page select")) event.target.before = event.target.value;
  });
  document.addEventListener("change", (event) => {
    const { act: asked, option } = event.target.closest(".data-page :is([data-act], [data-option]):not(form)")?.dataset ?? {};
    if (asked) act({ ...JSON.parse(asked), value: event.target.value }, event.target);
    if (option) cohortLens.go({ options: { [option]: event.target.value } });
  });
  document.addEventListener("submit", (event) => {
    if (!event.target.matches(".data-page form")) return;
    event.preventDefault();
    const asked = { ...JSON.parse(event.target.dataset.act), ...Object.fromEntries(new FormData(event.target)) };
    if (asked.action === "fetch") return download(asked);
    if (asked.action !== "open_path") return act(asked);
    bringIn((review, show, signal) => {
      show("Reading…");
      return ask({ ...asked, review }, { signal });
    });
  });

  // A file may be dropped anywhere on the Data page. On other pages, the browser would leave to show it.
  const holdsFiles = (event) => event.dataTransfer?.types.includes("Files");
  document.addEventListener("dragover", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dragging-files");
  });
  document.addEventListener("dragleave", () => document.body.classList.remove("dragging-files"));
  document.addEventListener("drop", (event) => {
    document.body.classList.remove("dragging-files");
    if (!holdsFiles(event) || event.defaultPrevented) return;
    event.preventDefault();
    if (!document.getElementById("data-activity")) return cohortLens.say("To open these files, drop them on the Data page.");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? filesIn(entry) : [[item.getAsFile().name, item.getAsFile()]];
    });
    upload(Promise.all(found).then((lists) => lists.flat()));
  });
})();
