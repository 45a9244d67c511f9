/* Asks the server for the card's result until its job ends. The figure is painted first, then the rest. */
(function () {
  const POLL_MS = 100;
  const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
  const painted = () => Promise.race([new Promise(requestAnimationFrame), pause(50)]).then(() => pause(0));
  const lastSet = {};
  let current;

  function setParts(parts) {
    for (const [id, props] of Object.entries(parts)) {
      const text = JSON.stringify(props);
      if (lastSet[id] !== text) window.dash_clientside.set_props(id, props);
      lastSet[id] = text;
    }
  }

  /* Each poll waits for the last, so a slow server is never flooded. A newer question ends an older one. */
  async function ask(question, busy) {
    const mine = (current = { ...question });
    if (busy) document.body.dataset.busy = document.body.dataset.busy === "page" ? "page" : busy;
    while (mine === current) {
      const reply = await fetch("result", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(mine) });
      const answer = reply.status === 200 ? await reply.json() : null;
      if (mine !== current) return;
      // Without an answer the card stays dimmed, since it still shows the view before.
      if (!answer) return void (reply.ok || window.cohortLens.say(await reply.text(), true));
      try {
        await window.cohortLensFigure.show(answer, `${mine.dataset} ${mine.tab} ${answer.parts.shown.data}`);
        if (answer.figure) await painted();
      } finally {
        if (mine === current) setParts(answer.parts);
        if (mine === current) delete document.body.dataset.busy;
      }
      if (!answer.more) return;
      await pause(POLL_MS);
    }
  }

  function stopAsking() {
    current = null;
    delete document.body.dataset.busy;
  }

  document.addEventListener("click", (event) => event.target.closest("#cancel-job") && ask({ ...current, cancel: true }));
  window.cohortLensCard = { ask, stopAsking };
})();
