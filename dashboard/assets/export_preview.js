/* The preview of a figure for a journal, in which its size, title, labels, colours and panels can be changed. */
document.addEventListener("DOMContentLoaded", () => {
  const { actions, addToSlides, ask, attempt, button, card, discard, download, element, sheet, show, withFigures } = window.cohortLensExport;
  const FORMATS = { pdf: "PDF", svg: "SVG", png: "PNG", tiff: "TIFF", pptx: "PowerPoint" };
  let dialog, source, chosen, typed, panelNames, accepted, timer;
  let drawn = 0;

  const part = (name) => dialog.querySelector(`.${name}`);
  const field = (label, control, className = "") => element("label", { className }, element("span", {}, label), control);
  const changes = (pairs) => Object.entries(pairs).map(([old, now]) => `${old}=>${now}`);

  function bound(control, keep) {
    control.addEventListener("input", () => {
      keep(control.type === "checkbox" ? control.checked : control.value);
      clearTimeout(timer);
      timer = setTimeout(() => attempt(redraw), 250);
    });
    return control;
  }

  const setting = (name, control) => bound(control, (value) => (typed.settings[name] = value === "" ? null : value));
  const number = (name, label, placeholder) => field(label, setting(name, element("input", { type: "number", step: "any", placeholder })));
  const list = (name, label, options) =>
    field(label, setting(name, element("select", {}, ...Object.entries(options).map(([value, text]) => new Option(text, value)))));

  function order() {
    const settings = { ...typed.settings, relabel: changes(typed.labels), recolour: changes(typed.colours) };
    if (source.deck) return { ...source, slides: chosen, settings };
    const table = source.shown?.startsWith("table:") ? source.shown.slice(6) : undefined;
    return { ...source, settings: chosen ? { ...settings, figure: chosen, table } : settings };
  }

  function fillForm(answer) {
    const title = element("textarea", { rows: 3, maxLength: 600, placeholder: answer.finding });
    part("fixed").append(
      field("Title", setting("title", title), "whole"),
      Object.assign(list("figure_size", "Size", answer.sizes), { className: "whole" }),
      number("width_mm", "Width (mm)", "automatic"),
      number("height_mm", "Height (mm)", "automatic"),
      number("font_size", "Font size (pt)", "automatic"),
      list("dpi", "PNG and TIFF", { 300: "300 dpi", 600: "600 dpi" }),
      number("panels_per_row", "Panels in a row", "automatic"),
      field("Grayscale", setting("greyscale", element("input", { type: "checkbox" })), "tick"),
    );
    chosen ??= answer.settings.figure?.[0] === "all" ? Object.keys(answer.figures) : answer.settings.figure ?? [];
    const offered = panelNames ?? Object.entries(answer.figures);
    const ticks = offered.map(([key, name]) => {
      const tick = element("input", { type: "checkbox", checked: chosen.includes(key) });
      return field(name, bound(tick, (on) => (chosen = on ? [...chosen, key] : chosen.filter((other) => other !== key))), "tick");
    });
    if (ticks.length > 1) part("panels").append(element("h3", {}, "Panels, lettered in the order ticked"), ...ticks);
  }

  function fillStyles({ labels, colours }) {
    const offered = JSON.stringify([labels, colours]);
    if (part("styles").dataset.offered === offered) return;
    part("styles").dataset.offered = offered;
    const keep = (kept, old) => (value) => (value.trim() && value !== old ? (kept[old] = value) : delete kept[old]);
    const colourFields = colours.map(([code, name]) =>
      field(name, bound(element("input", { type: "color", value: typed.colours[code] ?? code }), keep(typed.colours, code)), "tick"));
    const labelFields = labels.map((label) =>
      bound(element("input", { value: typed.labels[label] ?? label, ariaLabel: `Label: ${label}` }), keep(typed.labels, label)));
    const group = (title, fields) => (fields.length ? [element("h3", {}, title), ...fields] : []);
    part("styles").replaceChildren(...group("Colors", colourFields), ...group("Labels", labelFields));
  }

  /* Returns the order as the server took it, or nothing if it was refused or overtaken. */
  async function redraw() {
    const [turn, asked] = [++drawn, order()];
    try {
      const answer = await ask("export/preview", asked);
      const taken = { ...asked, settings: answer.settings, format: "pdf" };
      const page = await ask("export/proof", await withFigures(taken));
      const paper = await sheet(page, false);
      if (turn !== drawn) return discard(paper);
      if (!part("fixed").children.length) fillForm(answer);
      fillStyles(answer);
      show(part("paper"), paper);
      const mm = (points) => Math.round((points * 25.4) / 72);
      part("remark").textContent = `${mm(page.width)} × ${mm(page.height)} mm. ${page.cautions.join(" ")}`;
      part("remark").classList.remove("problem");
      accepted = taken;
    } catch (error) {
      if (turn !== drawn) return;
      accepted = null;
      part("remark").textContent = error.message;
      part("remark").classList.add("problem");
    }
  }

  // The page's own messages lie under the dialog.
  async function withOrder(work, done) {
    clearTimeout(timer);
    await redraw();
    if (!accepted) return;
    await work(accepted).then(
      () => part("remark").append(` ${done}`),
      (error) => Object.assign(part("remark"), { textContent: error.message }).classList.add("problem"),
    );
  }

  /* `panels` are the [id, name] of a deck's slides, of which `ticked` are shown first. */
  function open(what, panels, ticked) {
    [source, panelNames, chosen, typed] = [what, panels, ticked, { settings: {}, labels: {}, colours: {} }];
    const area = (className, ...children) => element("div", { className }, ...children);
    const formats = Object.entries(FORMATS).filter(([format]) => !(what.deck && format === "pptx"));
    const buttons = formats.map(([format, name]) => button(name, "downloadPreview", format));
    if (!what.deck) buttons.push(button("Add to slides", "addPreview"));
    const made = element(
      "dialog",
      { id: "preview", ariaLabel: "Figure preview" },
      area("form", element("h2", {}, "Figure"), area("fixed"), area("panels"), area("styles")),
      area("paper"),
      area("foot", element("p", { className: "remark", role: "status" }), area("toolbar", ...buttons, button("Close", "close"))),
    );
    made.addEventListener("close", () => (clearTimeout(timer), drawn++, discard(made), made.remove()));
    dialog = document.body.appendChild(made);
    dialog.showModal();
    return redraw();
  }

  window.cohortLensExport.preview = open;
  Object.assign(actions, {
    preview: () => open(card()),
    downloadPreview: (format) => withOrder((asked) => download({ ...asked, format }), "The file is in your downloads."),
    addPreview: () => withOrder(addToSlides, "Added to your slides."),
  });
});
