/* Draws the card's figure, or its tiles. Figures are controls: a click follows its trace's link, and a drag along a histogram filters by that range. */
(function () {
  const filled = (value, data) => {
    if (Array.isArray(value)) return value.flatMap((item) => filled(item, data));
    const place = typeof value === "string" && value.match(/^\$(\d+)$/);
    return place ? data[place[1]] : value;
  };

  const isLinked = ({ data, pointNumber }) => data.meta?.link && data.customdata?.[pointNumber] !== null;

  let onShow = [];

  function follow(point) {
    const link = point?.data.meta?.link;
    if (!link) return;
    const data = Array.isArray(point.customdata) ? point.customdata : [point.customdata];
    const options = Object.fromEntries(Object.entries(link.options ?? {}).map(([name, value]) => [name, filled(value, data)]));
    const elsewhere = link.analysis && link.analysis !== window.cohortLens.view().tab;
    const { show, ...rest } = options;
    window.cohortLens.go({
      tab: link.analysis,
      where: filled(link.where ?? [], data).filter(Boolean),
      filters: link.filters && filled(link.filters, data),
      [elsewhere ? "replace" : "options"]: rest,
      ...(show && (elsewhere || !onShow.includes(show)) && { show }),
    });
  }

  function filterByRange(plot, selection) {
    const range = plot.layout.meta?.range;
    if (!range || !selection?.range) return;
    const [low, high] = selection.range.x.map((end) => Number(end.toFixed(range.decimals))).sort((a, b) => a - b);
    window.cohortLens.go({ filters: [...range.others, `${range.name} >= ${low} AND ${range.name} <= ${high}`] });
  }

  function listenTo(plot) {
    plot.on("plotly_click", (click) => follow(click.points.find(isLinked)));
    plot.on("plotly_selected", (selection) => filterByRange(plot, selection));
    plot.on("plotly_hover", (hover) => plot.classList.toggle("linked", hover.points.some(isLinked)));
    plot.on("plotly_unhover", () => plot.classList.remove("linked"));
  }

  /* Plotly removes a point's empty text, and may then leave out the text that a later figure gives that point. */
  const withoutEmptyText = (trace) =>
    trace.mode?.includes("text") && Array.isArray(trace.text) ? { ...trace, text: trace.text.map((words) => `${words ?? ""}` || " ") } : trace;

  const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset" };
  const { element } = window.cohortLensExport;
  // A chart further than this below the window is drawn when it is scrolled to.
  const NEAR = 200;
  // Tiles that need no more pixels than this stand in even columns.
  const SMALL = 290;
  let loading;

  /* Plotly takes a second to start, which passes while the server works on the first result. */
  const plotlyLoaded = () =>
    (loading ??= new Promise((onload, fail) => {
      const onerror = () => ((loading = null), fail(new Error("The server is not answering.")));
      document.head.append(element("script", { src: "plotly.js", onload, onerror }));
    }));

  /* A box's figure waits until the box is in view, and is drawn again at a new width. */
  async function draw(box) {
    await plotlyLoaded();
    const { figure, clientWidth: width } = box;
    if (!figure || !width || width === box.drawnWidth) return;
    try {
      if (box.id !== "figure" && box.getBoundingClientRect().top > innerHeight + NEAR) return;
      box.drawnWidth = width;
      const isNew = !box.firstChild;
      const plot = box.firstChild ?? box.appendChild(element("div"));
      await window.Plotly.react(plot, figure.data.map(withoutEmptyText), { ...figure.layout, width }, CONFIG);
      if (isNew && plot.isConnected) listenTo(plot);
    } finally {
      delete box.dataset.busy;
    }
  }

  const redraw = (entries) => requestAnimationFrame(() => entries.forEach(({ target }) => draw(target)));
  const watchers = [new ResizeObserver(redraw), new IntersectionObserver(redraw, { scrollMargin: `${NEAR}px` })];

  function fill(box, figure) {
    Object.assign(box, { figure, drawnWidth: null, hidden: !figure });
    box.style.height = `${figure?.layout.height ?? 0}px`;
    box.toggleAttribute("data-busy", Boolean(figure));
    watchers.forEach((watcher) => watcher.observe(box));
    return figure && draw(box);
  }

  /* Plots are reused only for the figures of the same name, since Plotly would keep their margins. */
  function renew(holder, name, children) {
    if (holder.shownName === name) return;
    window.cohortLensExport.discard(holder);
    for (const box of holder.querySelectorAll(".tile > div")) watchers.forEach((watcher) => watcher.unobserve(box));
    holder.replaceChildren(...children());
    holder.shownName = name;
  }

  function tile({ key, title }) {
    const opener = element("button", { className: "link", title: "Open this chart alone, to export it" }, title);
    opener.dataset.go = JSON.stringify({ show: key });
    return element("div", { className: "tile" }, opener, element("div"), element("p", { className: "caption" }));
  }

  function show({ figure, tiles }, name) {
    const [single, grid] = ["figure", "tiles"].map((id) => document.getElementById(id));
    onShow = tiles.map((one) => one.key);
    renew(single, name, () => []);
    grid.classList.toggle("small", tiles.every((one) => one.width <= SMALL));
    renew(grid, JSON.stringify([name, tiles.map(({ key, title }) => [key, title])]), () => tiles.map(tile));
    tiles.forEach((one, index) => {
      grid.children[index].style.flexBasis = `${one.width}px`;
      grid.children[index].lastChild.textContent = one.caption;
    });
    return Promise.all([fill(single, figure), ...tiles.map((one, index) => fill(grid.children[index].children[1], one.figure))]);
  }

  window.cohortLensFigure = { plotlyLoaded, show };
})();
