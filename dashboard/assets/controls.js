/* Searches the controls' lists, and turns a change of a control into a change of the view. */
(function () {
  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  const propsOf = (id) => window.dash_component_api.getLayout(id)?.props;
  let drawnControls, known, latest;

  /* Each option's value, as a list of its controls' values. */
  function controlsChanged(values, ids, drawn) {
    if (!drawn) return;
    if (drawn !== drawnControls) [drawnControls, known] = [drawn, drawn.values];
    latest = {};
    ids.forEach(({ name }, index) => (latest[name] ??= []).push(values[index] ?? null));
    window.cohortLens.inTurn(async () => {
      // Several ticks are one change, made when their list closes.
      while (document.querySelector(".dash-dropdown-actions")) await new Promise((resume) => setTimeout(resume, 20));
      const changed = Object.entries(latest).filter(([name, value]) => !same(known[name], value));
      known = latest;
      if (changed.length) await window.cohortLens.edit(Object.fromEntries(changed), drawnControls.place);
    });
  }

  const choices = (id, search) => window.cohortLensExport.ask("choices", { ...window.cohortLens.asked(), ...id, search });

  /* Dash unticks whatever its list no longer holds. */
  function withChosen(id, found) {
    const { options = [], value } = propsOf(id) ?? {};
    const chosen = options.filter((option) => [value].flat().includes(option.value));
    return [...found, ...chosen.filter((option) => !found.some((other) => other.value === option.value))];
  }

  /* Dash would take the first row on show, which may be left from the keystroke before. */
  async function pickBest(box, button) {
    const id = JSON.parse(button.id);
    const found = await choices(id, box.value);
    const best = found.find((option) => !option.disabled)?.value;
    if (best === undefined) return;
    const { multi, value } = propsOf(id);
    const toggled = () => (value.includes(best) ? value.filter((other) => other !== best) : [...value, best]);
    window.dash_clientside.set_props(id, { options: withChosen(id, found), value: multi ? toggled() : best });
    if (!multi && box.isConnected) button.click();
  }

  // A list opens on its chosen row, where typing would be lost.
  document.addEventListener("keydown", ({ key, target }) => {
    if (/^\S$/.test(key)) target.closest(".dash-dropdown-content")?.querySelector(".dash-dropdown-search")?.focus();
  });
  document.addEventListener("keyup", (event) => {
    const box = event.target;
    const button = box.matches(".dash-dropdown-search") && box.closest(".dash-dropdown-wrapper").querySelector(".picker");
    if (event.key !== "Enter" || !button || !box.value) return;
    event.stopPropagation();
    box.select();
    window.cohortLensExport.attempt(() => pickBest(box, button));
  }, true);

  window.dash_clientside = Object.assign(window.dash_clientside ?? {}, {
    controls: {
      changed: (...values) => void setTimeout(() => controlsChanged(...values)),
      search: (search, id) => choices(id, search ?? "").then((found) => withChosen(id, found), () => window.dash_clientside.no_update),
    },
  });
})();
