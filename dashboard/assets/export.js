/* Export and Add to slides. The server lays out pages, this browser draws their figures, and the server writes the file. */
(function () {
  const say = (...words) => window.cohortLens.say(...words);
  const plotlyLoaded = () => window.cohortLensFigure.plotlyLoaded();
  let card = {};

  async function send(path, body) {
    const isFile = body instanceof Blob;
    const text = isFile ? body : JSON.stringify(body);
    const answer = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
      body: text,
      // Lets the last keystrokes be saved while the tab closes.
      keepalive: path === "decks/write" && text.length < 15000,
    }).catch(() => Promise.reject(Object.assign(new Error("The server is not answering."), { offline: true })));
    if (answer.ok) return answer;
    const isPlain = answer.headers.get("Content-Type")?.startsWith("text/plain");
    const reason = isPlain ? await answer.text() : `The server refused (${answer.status} ${answer.statusText}).`;
    throw Object.assign(new Error(reason), { offline: answer.status > 500 });
  }

  const ask = async (path, body) => (await send(path, body)).json();

  function element(tag, properties = {}, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function button(label, action, value = "", className = "") {
    const made = element("button", { type: "button", className }, label);
    Object.assign(made.dataset, { action, value });
    return made;
  }

  async function save(answer) {
    const href = URL.createObjectURL(await answer.blob());
    element("a", { href, download: JSON.parse(answer.headers.get("X-File-Name")) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }

  /* The order with its figures drawn. */
  async function withFigures(order, report = () => {}) {
    const { orders, digest } = await ask("export/figures", order);
    const svgs = [];
    for (const figure of orders) {
      if (orders.length > 1) report(`Drawing figure ${svgs.length + 1} of ${orders.length}…`);
      await plotlyLoaded();
      svgs.push(await window.cohortlensDraw.svg(figure));
      await new Promise((resume) => setTimeout(resume));
    }
    return { ...order, digest, svgs };
  }

  async function download(order) {
    say("Preparing the file…");
    const answer = await send("export/file", await withFigures(order, say));
    await save(answer);
    say(["The file is in your downloads.", ...JSON.parse(answer.headers.get("X-Cautions"))].join(" "));
  }

  async function addToSlides(order) {
    const added = await ask("decks/add", { ...order, deck: localStorage.cohortLensDeck });
    localStorage.cohortLensDeck = added.deck;
    say(added.say);
  }

  /* A page as the files have it, at its own size in points. `show` puts it on the screen. */
  async function sheet(page, live) {
    const paper = element("div", { className: "sheet" });
    paper.style.cssText = `width: ${page.width}px; height: ${page.height}px`;
    paper.append(new DOMParser().parseFromString(page.svg, "image/svg+xml").documentElement);
    // Labels are measured at full size, so the sheet is drawn out of sight first.
    const offstage = document.body.appendChild(element("div", { className: "offstage" }, paper));
    try {
      for (const { box, order } of page.figures) {
        await plotlyLoaded();
        const place = paper.appendChild(element("div", { className: "placed" }));
        const plot = place.appendChild(element("div"));
        const config = live ? { showTips: false, doubleClick: "reset" } : { staticPlot: true };
        const [width, height] = await window.cohortlensDraw.fit(plot, order, config);
        const scale = Math.min(box.width / width, box.height / height);
        place.style.transform = `translate(${box.x + (box.width - width * scale) / 2}px, ${box.y}px) scale(${scale})`;
      }
    } finally {
      offstage.remove();
    }
    return paper;
  }

  function rescale(frame) {
    const paper = frame.querySelector(":scope > .sheet");
    if (!paper) return;
    const [width, height] = [parseFloat(paper.style.width), parseFloat(paper.style.height)];
    const scale = Math.min(frame.clientWidth / width, frame.clientHeight / height);
    const [left, top] = [(frame.clientWidth - width * scale) / 2, (frame.clientHeight - height * scale) / 2];
    paper.style.transform = `translate(${left}px, ${top}px) scale(${scale})`;
  }

  const resizing = new ResizeObserver((entries) => entries.forEach((entry) => rescale(entry.target)));
  const discard = (holder) => holder.querySelectorAll(".js-plotly-plot").forEach((plot) => window.Plotly.purge(plot));

  function show(frame, paper) {
    discard(frame);
    frame.replaceChildren(paper);
    rescale(frame);
    resizing.observe(frame);
  }

  const actions = {
    export: (format) => download({ ...card, format }),
    exportRows: (format) => download({ ...card, format, settings: { patient_rows: true } }),
    addToSlides: () => addToSlides(card),
    close: (_, pressed) => pressed.closest("dialog").close(),
  };

  let working = 0;
  /* Marks the page as busy until the work is done, and says why if it fails. */
  async function attempt(work) {
    document.documentElement.toggleAttribute("data-busy", ++working > 0);
    try {
      return await work();
    } catch (error) {
      say(error.message, true);
    } finally {
      document.documentElement.toggleAttribute("data-busy", --working > 0);
    }
  }

  document.addEventListener("click", (event) => {
    const pressed = event.target.closest("[data-action]");
    if (!pressed || !actions[pressed.dataset.action]) return;
    const menu = pressed.closest("details.menu");
    menu?.removeAttribute("open");
    menu?.querySelector("summary").focus();
    attempt(() => actions[pressed.dataset.action](pressed.dataset.value, pressed));
  });

  window.cohortLensExport = {
    actions, addToSlides, ask, attempt, button, card: () => card, discard, download, element, save, send, sheet, show, withFigures,
  };
  window.dash_clientside = Object.assign(window.dash_clientside ?? {}, {
    exporting: { cardChanged: (request, shown) => void (card = { request, shown }) },
  });
})();
