/* Draws the card's figure. Figures are controls: a click follows its trace's link, and a drag along a histogram filters by that range. */
(function () {
  const filled = (value, data) => {
    if (Array.isArray(value)) return value.flatMap((item) => filled(item, data));
    const place = typeof value === "string" && value.match(/^\$(\d+)$/);
    return place ? data[place[1]] : value;
  };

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
      ...(show && { show }),
    });
  }

  function filterByRange(plot, selection) {
    const range = plot.layout.meta?.range;
    if (!range || !selection?.range) return;
    const [low, high] = selection.range.x.map((end) => Number(end.toFixed(range.decimals))).sort((a, b) => a - b);
    window.cohortLens.go({ filters: [...range.others, `${range.name} >= ${low} AND ${range.name} <= ${high}`] });
  }

  const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset" };
  const box = () => document.getElementById("figure");
  let figure, shownName, drawnWidth;

  /* A figure waits until Plotly has loaded and its box is in view, and is drawn again at a new width. */
  async function draw() {
    const width = box().clientWidth;
    if (!figure || !width) return;
    if (!window.Plotly) return void setTimeout(draw, 20);
    drawnWidth = width;
    const plot = box().firstChild ?? box().appendChild(document.createElement("div"));
    try {
      await window.Plotly.react(plot, figure.data, { ...figure.layout, width }, CONFIG);
    } finally {
      delete box().dataset.busy;
    }
  }
  const resizes = new ResizeObserver(() => box().clientWidth !== drawnWidth && requestAnimationFrame(draw));

  window.cohortLensFigure = {
    /* `name` says which figure it is. Another's plot is not reused, since Plotly would keep its margins. */
    show(next, name) {
      if (name !== shownName && box().firstChild) {
        window.Plotly.purge(box().firstChild);
        box().replaceChildren();
      }
      shownName = name;
      [figure, drawnWidth] = [next, null];
      box().hidden = !figure;
      box().style.height = `${figure?.layout.height ?? 0}px`;
      box().toggleAttribute("data-busy", Boolean(figure));
      resizes.observe(box());
      return draw();
    },
  };

  // Plotly announces no new plot, so each is wired when the pointer reaches it.
  document.addEventListener("pointerover", (event) => {
    const plot = event.target.closest?.("#result .js-plotly-plot");
    if (!plot?.on || plot.wiredTo === plot._ev) return;
    plot.wiredTo = plot._ev;
    plot.on("plotly_click", (click) => follow(click.points.find((point) => point.data.meta?.link)));
    plot.on("plotly_selected", (selection) => filterByRange(plot, selection));
    plot.on("plotly_hover", (hover) => plot.classList.toggle("linked", hover.points.some((point) => point.data.meta?.link)));
    plot.on("plotly_unhover", () => plot.classList.remove("linked"));
  });
})();
