/* The Slides page. Each change goes to the server at once, in order, and the answer is the deck as it stands. */
document.addEventListener("DOMContentLoaded", () => {
  const { actions, ask, attempt, button, discard, download, element, save, send, sheet, show } = window.cohortLensExport;
  const FIELDS = ["title", "text", "notes"];
  const byId = (id) => document.getElementById(id);
  const say = (...words) => window.cohortLens.say(...words);
  let state, selected, staged, lastDeletion, saveTimer, dragged;
  let changing = Promise.resolve();
  let painting = Promise.resolve();
  // What was typed and is not yet saved, by "slide field".
  const unsaved = new Map();
  const pagesByLook = new Map();

  const slides = () => state?.deck?.slides.filter((slide) => !slide.deleted) ?? [];
  const place = () => slides().findIndex((slide) => slide.id === selected);
  const current = () => slides()[place()];
  const ids = () => ({ deck: state?.deck?.id ?? localStorage.cohortLensDeck ?? "", slide: selected ?? "" });

  function inTurn(work) {
    const done = changing.then(work);
    changing = done.catch(() => {});
    return done;
  }

  const change = (action, more = {}) => {
    const asked = { ...ids(), ...more };
    saveTyped();
    return inTurn(async () => render(await ask(`decks/${action}`, asked)));
  };

  function saveTyped() {
    clearTimeout(saveTimer);
    if (!unsaved.size) return;
    attempt(() => inTurn(async () => {
      let failure;
      for (const [key, edit] of unsaved) await saveEdit(key, edit).catch((error) => (failure = error));
      if (!failure) return;
      if (byId("deck-saved")) byId("deck-saved").textContent = `Not saved yet. ${failure.message}`;
      saveTimer = setTimeout(saveTyped, failure.offline ? 1500 : 10000);
    }));
  }

  async function saveEdit(key, edit) {
    const value = edit.value;
    const answer = await ask("decks/write", edit);
    const kept = answer.deck.slides.find((slide) => slide.id === edit.slide)[edit.field];
    if (value && kept !== value) say("This slide was also changed in another tab, so both versions are kept.");
    // More may have been typed meanwhile. It then follows from what was sent, not from a merged text.
    if (edit.value === value) unsaved.delete(key);
    else edit.before = value || kept;
    if (answer.deck.id === state.deck?.id) render(answer);
  }

  function pagesOf(slide) {
    if (!pagesByLook.has(slide.look)) {
      if (pagesByLook.size > 120) pagesByLook.delete(pagesByLook.keys().next().value);
      const asked = ask("decks/pages", { deck: state.deck.id, slide: slide.id });
      pagesByLook.set(slide.look, asked);
      asked.catch(() => pagesByLook.delete(slide.look));
    }
    return pagesByLook.get(slide.look);
  }

  function thumbnail(slide) {
    const item = element("li", { draggable: true }, button("", "select", slide.id));
    item.dataset.slide = slide.id;
    item.firstChild.replaceChildren(element("span", { className: "miniature", ariaHidden: true }));
    return item;
  }

  // One at a time, so that the page answers while a long deck is drawn.
  function paintThumbnail(frame, slide) {
    if (frame.dataset.look === slide.look) return;
    frame.dataset.look = slide.look;
    const paint = async () => {
      if (frame.dataset.look !== slide.look || !frame.isConnected) return;
      const paper = await sheet((await pagesOf(slide))[0], false);
      const still = paper.cloneNode(true);
      still.querySelectorAll(".js-plotly-plot").forEach((plot) => plot.classList.replace("js-plotly-plot", "still"));
      discard(paper);
      show(frame, still);
    };
    const earlier = painting;
    painting = attempt(() => earlier.then(paint));
  }

  function renderThumbnails() {
    const list = byId("thumbnails");
    const old = new Map([...list.children].map((item) => [item.dataset.slide, item]));
    const items = slides().map((slide) => old.get(slide.id) ?? thumbnail(slide));
    const focused = document.activeElement;
    if (items.length !== old.size || items.some((item, index) => item !== list.children[index])) list.replaceChildren(...items);
    if (list.contains(focused)) focused.focus();
    slides().forEach((slide, index) => {
      const pick = items[index].firstChild;
      Object.assign(pick, { ariaLabel: `Slide ${index + 1}: ${slide.title}`, ariaCurrent: slide.id === selected });
      paintThumbnail(pick.firstChild, slide);
    });
  }

  function renderSlide() {
    const slide = current();
    for (const name of FIELDS) {
      const box = byId(`slide-${name}`);
      const value = unsaved.get(`${slide.id} ${name}`)?.value ?? slide[name];
      // An emptied title goes back to the finding, but not under the hands of someone about to type.
      const isCleared = box === document.activeElement && !box.value && box.dataset.slide === slide.id;
      if (box.value !== value && !isCleared) box.value = value;
      box.dataset.slide = slide.id;
      box.readOnly = !state.deck.own;
    }
    byId("slide-text").disabled = slide.panels > 1;
    byId("slide-up").disabled = place() === 0;
    byId("slide-down").disabled = place() === slides().length - 1;
    byId("slide-join").disabled = !slide.canJoin;
    byId("slide-split").disabled = slide.panels < 2;
    const key = Object.entries(slide.cases).map(([label, patient]) => `${label} is ${patient}`);
    Object.assign(byId("case-key"), { textContent: key.join(", "), title: key.join(", ") });
    if (staged?.look !== slide.look || !byId("stage").children.length) attempt(() => stage(slide, 0));
  }

  async function stage(slide, page) {
    const wanted = (staged = { look: slide.look, page });
    const pages = await pagesOf(slide);
    if (staged !== wanted) return;
    const paper = await sheet(pages[page % pages.length], true);
    if (staged !== wanted || !byId("stage")) return discard(paper);
    show(byId("stage"), paper);
    byId("slide-page").hidden = pages.length < 2;
  }

  function renderBar() {
    const { deck, decks, trashed, template } = state;
    byId("deck-choice").replaceChildren(...decks.map(({ id, name }) => new Option(name, id, false, id === deck.id)));
    if (document.activeElement !== byId("deck-name")) byId("deck-name").value = deck?.name ?? "";
    byId("deck-identifiers").textContent = deck?.identifiers ? "Show case labels in place of identifiers" : "Show identifiers in place of case labels";
    byId("deck-share").textContent = deck?.shared ? "Stop sharing" : "Share with everyone on this server";
    byId("deck-saved").textContent = !deck ? "" : !deck.own ? "Read only" : unsaved.size ? "Saving…" : deck.shared ? "Saved and shared" : "Saved";
    byId("template-name").textContent = `PowerPoint template: ${template ?? "plain 16:9"}`;
    byId("plain-template").hidden = !template;
    byId("deck-undo").hidden = !lastDeletion;
    const deleted = deck?.slides.filter((slide) => slide.deleted) ?? [];
    const heading = (title, items) => (items.length ? [element("h3", {}, title)] : []);
    byId("deck-bin").replaceChildren(
      ...heading("Deleted slides", deleted),
      ...deleted.map((slide) => button(`Restore: ${slide.title || "untitled slide"}`, "restoreSlide", slide.id)),
      ...(deleted.length ? [button("Delete them permanently", "purge")] : []),
      ...heading("Deleted decks", trashed),
      ...trashed.flatMap(({ id, name }) => [button(`Restore: ${name}`, "restoreDeck", id), button(`Delete permanently: ${name}`, "destroy", id)]),
    );
  }

  function render(answer = state) {
    const before = place();
    const isSameDeck = answer.deck?.id === state?.deck?.id;
    state = answer;
    if (state.deck) localStorage.cohortLensDeck = state.deck.id;
    [selected, state.newSlide] = [state.newSlide ?? selected, null];
    if (!current()) selected = slides()[isSameDeck ? Math.max(0, Math.min(before, slides().length - 1)) : 0]?.id;
    if (!byId("slides")) return;
    const marks = { "has-deck": state.deck, "has-slides": selected, "read-only": state.deck?.own === false };
    for (const [mark, on] of Object.entries(marks)) byId("slides").classList.toggle(mark, Boolean(on));
    delete byId("slides").dataset.busy;
    renderBar();
    if (selected) renderSlide();
    renderThumbnails();
  }

  function select(id) {
    selected = id;
    render();
    byId("thumbnails")?.children[place()]?.scrollIntoView({ block: "nearest" });
  }

  function upload(path, accept) {
    const picker = element("input", { type: "file", accept });
    picker.onchange = () => attempt(() => inTurn(async () => {
      const [file] = picker.files;
      // A picture's name stays here, since it may be a patient's.
      const query = new URLSearchParams({ ...ids(), ...(path === "template" && { name: file.name }) });
      render(await ask(`decks/${path}?${query}`, file));
      say(path === "template" ? "Your PowerPoint files now use this template." : "Check that the picture shows no name or record number.");
    }));
    picker.click();
  }

  async function makeDeck(kind, patients = []) {
    const { dataset, filters, endpoint } = window.cohortLens.view();
    const asked = { kind, dataset, filters, endpoint, patients };
    if (state.deck?.own && !state.deck.slides.length) asked.deck = state.deck.id;
    const steps = await ask("decks/make", asked);
    byId("board-dialog").close();
    const report = (text) => byId("deck-progress") && (byId("deck-progress").textContent = text);
    const failures = new Set();
    for (const [step, name] of steps.entries()) {
      report(`Making the slides for ${name} (${step + 1} of ${steps.length})…`);
      try {
        const answer = await ask("decks/make", { ...asked, step });
        // Someone who has opened another deck meanwhile stays there.
        if (!asked.deck || asked.deck === state.deck?.id) await change("open", { deck: answer.deck.id });
        asked.deck = answer.deck.id;
      } catch (error) {
        failures.add(`${name} was left out. ${error.message}`);
      }
    }
    report([...failures].join("\n"));
  }

  const afterSaving = (work) => (saveTyped(), inTurn(() => {}).then(work));
  const restore = (action, which) => ((lastDeletion = null), change(action, { ...which, on: false }));

  Object.assign(actions, {
    ...Object.fromEntries(["create", "copy", "plain", "split", "text"].map((name) => [name, () => change(name)])),
    select,
    turnPage: () => stage(current(), staged.page + 1),
    moveBy: (step) => change("move", { other: slides()[place() + (step > 0 ? 1 : -2)]?.id }),
    join: () => change("join", { other: slides()[place() + 1].id }),
    delete: () => ((lastDeletion = ["delete", ids()]), change("delete")),
    trash: () => ((lastDeletion = ["trash", ids()]), change("trash")),
    undo: () => ((selected = lastDeletion[1].slide), restore(...lastDeletion)),
    restoreSlide: (slide) => restore("delete", { slide }),
    restoreDeck: (deck) => restore("trash", { deck }),
    purge: () => confirm("Permanently delete these slides?") && ((lastDeletion = null), change("purge")),
    destroy: (deck) => confirm("Permanently delete this deck?") && ((lastDeletion = null), change("destroy", { deck })),
    identifiers: () => change("identifiers", { on: !state.deck.identifiers }),
    share() {
      const numbers = slides().flatMap((slide, index) => (slide.showsPatients ? [index + 1] : []));
      const question = `These slides show individual patients' values, under case labels: ${numbers.join(", ")}. Let everyone on this server read and copy them?`;
      return (state.deck.shared || !numbers.length || confirm(question)) && change("share", { on: !state.deck.shared });
    },
    picture: () => upload("picture", "image/*"),
    template: () => upload("template", ".pptx,.potx"),
    summary: () => makeDeck("summary"),
    askCases: () => ((byId("cases-problem").textContent = ""), byId("board-dialog").showModal()),
    board: () => makeDeck("board", byId("cases").value.split(/[\n\t,;]/)).catch((error) => (byId("cases-problem").textContent = error.message)),
    downloadDeck: (format) => afterSaving(() => download({ deck: state.deck.id, format })),
    recipe: () => afterSaving(async () => save(await send("decks/download_recipe", ids()))),
    panels() {
      const offered = slides().flatMap((slide, index) => (slide.panels ? [[slide.id, `${index + 1}. ${slide.shows}: ${slide.title}`]] : []));
      if (!offered.length) throw new Error("No slide of this deck has a figure.");
      return window.cohortLensExport.preview({ deck: state.deck.id }, offered, [current().panels ? selected : offered[0][0]]);
    },
    present: () => window.cohortLensPresent(slides, pagesOf, place(), (index) => select(slides()[index]?.id)),
  });

  document.addEventListener("input", ({ target }) => {
    const field = FIELDS.find((name) => target.id === `slide-${name}`);
    if (!field) return;
    const key = `${selected} ${field}`;
    if (!unsaved.has(key)) unsaved.set(key, { ...ids(), field, before: current()[field] });
    unsaved.get(key).value = target.value;
    byId("deck-saved").textContent = "Saving…";
    clearTimeout(saveTimer);
    saveTimer = setTimeout(saveTyped, 400);
  });
  document.addEventListener("change", ({ target }) => {
    if (target.id === "deck-choice") attempt(() => change("open", { deck: target.value }));
    if (target.id === "deck-name") attempt(() => change("rename", { value: target.value }));
  });
  document.addEventListener("focusout", ({ target }) => target.closest?.("#slide-words") && saveTyped());
  document.addEventListener("keydown", (event) => {
    if (event.target.id === "deck-name" && event.key === "Enter") return event.preventDefault(), event.target.blur();
    const step = event.target.closest?.("#thumbnails") && { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || !slides()[place() + step]) return;
    event.preventDefault();
    select(slides()[place() + step].id);
    byId("thumbnails").children[place()].firstChild.focus();
  });
  document.addEventListener("dragstart", ({ target }) => (dragged = target.closest?.("#thumbnails li")?.dataset.slide));
  document.addEventListener("dragover", (event) => dragged && event.target.closest?.("#thumbnails li") && event.preventDefault());
  document.addEventListener("drop", (event) => {
    const onto = dragged && event.target.closest?.("#thumbnails li")?.dataset.slide;
    if (!onto || onto === dragged) return;
    const order = slides().map((slide) => slide.id);
    const other = order.indexOf(onto) > order.indexOf(dragged) ? onto : order[order.indexOf(onto) - 1];
    attempt(() => change("move", { slide: dragged, other }));
  });
  window.addEventListener("focus", () => byId("slides") && change("open").catch(() => {}));
  window.addEventListener("beforeunload", (event) => unsaved.size && (saveTyped(), event.preventDefault()));

  window.dash_clientside.slides = {
    opened() {
      attempt(() => change("open", { deck: localStorage.cohortLensDeck ?? "" }));
      return window.dash_clientside.no_update;
    },
  };
});
