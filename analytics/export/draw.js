// Draws figures for export. It runs in the user's browser for the dashboard, and in headless Chrome for scripts.
window.cohortlensDraw = (() => {
  // A line of text is taller than its letters, so boxes may share this much of a line without touching.
  const LEADING = 0.2;

  // Whether a label that starts inside a plot is cut off at the plot's right edge.
  function isCut(text) {
    const clipped = text.closest(".cartesianlayer [clip-path]");
    const rect = clipped && document.getElementById(clipped.getAttribute("clip-path").match(/#([\w-]+)/)[1])?.firstChild;
    if (!rect?.width) return false;
    const edge = new DOMPoint(rect.width.baseVal.value, 0).matrixTransform(clipped.getScreenCTM()).x;
    const { left, right } = text.getBoundingClientRect();
    return left < edge && right > edge + 2;
  }

  function labelBoxes(plot) {
    const boxes = [];
    for (const text of plot.querySelectorAll(".main-svg text")) {
      const { left, right, top, bottom } = text.getBoundingClientRect();
      const { a, b } = text.getScreenCTM();
      const slanted = Math.abs(a) > 0.01 && Math.abs(b) > 0.01;
      if (right <= left || slanted || !text.textContent.trim()) continue;
      const spare = LEADING * parseFloat(text.style.fontSize || 13) * Math.hypot(a, b);
      const [dx, dy] = Math.abs(b) > 0.01 ? [spare, 0] : [-spare / 3, spare];
      boxes.push({ left: left + dx, right: right - dx, top: top + dy, bottom: bottom - dy, cut: isCut(text) });
    }
    return boxes.sort((one, other) => one.top - other.top);
  }

  const spills = (box, edge, allowed) =>
    Math.max(edge.left - box.left, box.right - edge.right, edge.top - box.top, box.bottom - edge.bottom) > allowed;

  function centredIn(box, edge) {
    const [x, y] = [(box.left + box.right) / 2, (box.top + box.bottom) / 2];
    return edge.left < x && x < edge.right && edge.top < y && y < edge.bottom;
  }

  // How many labels run into another, out of the box drawn around them, or off the figure.
  function collisions(plot) {
    const edge = plot.querySelector(".main-svg").getBoundingClientRect();
    const boxes = labelBoxes(plot);
    const frames = [...plot.querySelectorAll(".shapelayer path, .barlayer .point > path")]
      .filter(({ style }) => Number(style.fillOpacity) > 0 && parseFloat(style.strokeWidth) > 0)
      .map((shape) => shape.getBoundingClientRect());
    // Margins that leave the plot under a third of the width count as one.
    let count = Number(plot._fullLayout._size.w < edge.width / 3);
    boxes.forEach((box, index) => {
      if (box.cut || spills(box, edge, 2) || frames.some((frame) => centredIn(box, frame) && spills(box, frame, 0))) count += 1;
      for (let next = index + 1; next < boxes.length && boxes[next].top < box.bottom; next += 1) {
        if (boxes[next].left < box.right && boxes[next].right > box.left) count += 1;
      }
    });
    return count;
  }

  // Plotly writes its own findings into the layout that it is given, so each attempt gets a copy.
  function plotAt(plot, order, [width, height], config) {
    const layout = { ...structuredClone(order.layout), width, height, autosize: false };
    return Plotly.newPlot(plot, order.data, layout, { typesetMath: false, displayModeBar: false, ...config });
  }

  // Plots at the first of the order's sizes, and so in the largest type, that has the fewest collisions.
  async function fit(plot, order, config) {
    const attempts = [order, order.wider].flatMap((one) => one?.sizes.map((size) => [one, size]) ?? []);
    const counts = [];
    for (const [one, size] of attempts) {
      await plotAt(plot, one, size, config);
      counts.push(attempts.length > 1 ? collisions(plot) : 0);
      if (counts.at(-1) === 0) return size;
    }
    const best = attempts[counts.indexOf(Math.min(...counts))];
    if (best !== attempts.at(-1)) await plotAt(plot, ...best, config);
    return best[1];
  }

  async function svg(order) {
    const plot = document.body.appendChild(document.createElement("div"));
    plot.style.cssText = "position: fixed; top: 0; left: -10000px";
    try {
      await fit(plot, order, { staticPlot: true });
      // Plotly's own toSVG decodes entities a second time, which spoils a label such as "R&D; 2".
      const [figure, labels] = plot.querySelectorAll(".main-svg");
      figure.append(...labels.children);
      return new XMLSerializer().serializeToString(figure);
    } finally {
      Plotly.purge(plot);
      plot.remove();
    }
  }

  return { fit, svg };
})();
