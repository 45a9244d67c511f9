/* Present mode: the slides on the whole screen, with figures that still answer the pointer. */
window.cohortLensPresent = async function (slides, pagesOf, first, onLeave) {
  const { attempt, discard, element, sheet, show } = window.cohortLensExport;
  const FORWARD = ["ArrowRight", "ArrowDown", "PageDown", " "];
  const BACK = ["ArrowLeft", "ArrowUp", "PageUp"];
  const deck = slides();
  // A long table runs over several pages of one slide.
  let [index, page] = [first, 0];
  let moving = Promise.resolve();
  let drawn = 0;

  async function draw() {
    const turn = ++drawn;
    const paper = await sheet((await pagesOf(deck[index]))[page], true);
    if (turn !== drawn) return discard(paper);
    show(screen, paper);
    counter.textContent = `${index + 1} / ${deck.length}`;
    if (deck[index + 1]) pagesOf(deck[index + 1]);
  }

  async function step(by) {
    if ((await pagesOf(deck[index]))[page + by]) page += by;
    else if (deck[index + by]) [index, page] = [index + by, by > 0 ? 0 : (await pagesOf(deck[index + by])).length - 1];
  }

  const move = (how) => attempt(() => (moving = moving.then(how, how)).then(draw));
  const control = (text, ariaLabel, onclick) => element("button", { ariaLabel, onclick }, text);
  const screen = element("div", { className: "screen", tabIndex: -1, autofocus: true });
  const counter = element("span", { role: "status" });
  const controls = element(
    "div",
    { className: "controls-over" },
    control("‹", "Previous slide", () => move(() => step(-1))),
    counter,
    control("›", "Next slide", () => move(() => step(1))),
    control("×", "Stop presenting", () => dialog.close()),
  );
  const dialog = element("dialog", { id: "presentation", ariaLabel: "Presentation" }, screen, controls);
  const leaveWithFullScreen = () => document.fullscreenElement || dialog.close();

  dialog.addEventListener("keydown", (event) => {
    if (event.key === " " && event.target.matches("button")) return;
    if (FORWARD.includes(event.key)) move(() => step(1));
    else if (BACK.includes(event.key)) move(() => step(-1));
    else if (["Home", "End"].includes(event.key)) move(() => ([index, page] = [event.key === "End" ? deck.length - 1 : 0, 0]));
    else return;
    event.preventDefault();
  });
  dialog.addEventListener("close", () => {
    document.removeEventListener("fullscreenchange", leaveWithFullScreen);
    if (document.fullscreenElement) document.exitFullscreen();
    drawn++;
    discard(dialog);
    dialog.remove();
    onLeave(index);
  });

  // Where full screen is refused, the slides still fill the window.
  await document.documentElement.requestFullscreen?.().catch(() => {});
  document.addEventListener("fullscreenchange", leaveWithFullScreen);
  document.body.appendChild(dialog).showModal();
  await draw();
};
