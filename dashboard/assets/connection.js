/* Says when the server stops answering, and draws the view again when it is back. A job then restarts. */
(function () {
  const plainFetch = window.fetch.bind(window);
  const GATEWAY_FAILURES = [502, 503, 504];
  let waiting = false;

  async function waitForServer() {
    if (waiting) return;
    waiting = true;
    do {
      window.cohortLens.say("The server is not answering, so your last step may not have been saved. Trying again…", true);
      await new Promise((resume) => setTimeout(resume, 1000));
    } while (!(await plainFetch("health").then((answer) => answer.ok, () => false)));
    waiting = false;
    window.cohortLens.go({ refresh: true, say: "The server is back. Check that your last step was saved." });
  }

  window.fetch = async (address, settings) => {
    if (!/_dash-update-component|^(result|edit)$/.test(address)) return plainFetch(address, settings);
    const answer = await plainFetch(address, settings).catch(() => null);
    if (answer?.status === 401) window.cohortLens.say(await answer.clone().text(), true);
    if (answer && !GATEWAY_FAILURES.includes(answer.status)) return answer;
    waitForServer();
    // No content means that nothing changed.
    return new Response(null, { status: 204 });
  };
})();
