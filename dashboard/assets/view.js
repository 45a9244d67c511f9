/* The view: dataset, endpoint, filters, tab and options. It lives in the address, so reload and Back work. */
(function () {
  const setProps = (id, props) => window.dash_clientside.set_props(id, props);
  const same = (a, b) => JSON.stringify(a ?? null) === JSON.stringify(b ?? null);
  // Typed-in patient values stay out of the address.
  const PRIVATE_OPTIONS = ["values"];
  // These change how a result is drawn or read, and none of its tests.
  const DRAWING_OPTIONS = ["until", "bands", "censor_marks", "times"];
  const windowId = (sessionStorage.cohortLensWindow ??= Math.random().toString(36).slice(2));

  let site, view, toastTimer, lastPlace;
  let turn = Promise.resolve();
  let placesDrawn = 0;
  let earlierFilters = [];
  const lastTabOfPage = {};

  const tabNamed = (name) => site.tabs.find((tab) => tab.name === name) ?? tabNamed(site.opening.tab);
  const optionsOf = (state) => state.options[tabNamed(state.tab).optionsKey] ?? {};
  const asked = () => ({ ...view, options: optionsOf(view), window: windowId });

  function fromAddress() {
    const query = new URLSearchParams(location.search);
    const tab = tabNamed(query.get("tab"));
    let options = {};
    try {
      options = { ...JSON.parse(query.get("options") ?? "{}") };
    } catch {
      say("The options in this address are damaged, so the defaults are shown.", true);
    }
    return {
      dataset: query.get("dataset") ?? site.opening.dataset,
      tab: tab.name,
      endpoint: query.get("endpoint"),
      filters: query.getAll("where"),
      options: { [tab.optionsKey]: options },
      show: query.get("show"),
    };
  }

  function address(state) {
    const query = new URLSearchParams({ dataset: state.dataset, tab: state.tab });
    if (state.endpoint) query.set("endpoint", state.endpoint);
    state.filters.forEach((filter) => query.append("where", filter));
    const options = Object.entries(optionsOf(state)).filter(([name]) => !PRIVATE_OPTIONS.includes(name));
    if (options.length) query.set("options", JSON.stringify(Object.fromEntries(options)));
    if (state.show) query.set("show", state.show);
    return `${location.pathname}?${query}`;
  }

  /* Tell the server of just those parts that changed. */
  function publish(next, { refresh, keepControls } = {}) {
    const before = refresh ? undefined : view;
    view = next;
    const tab = tabNamed(view.tab);
    const changed = (...keys) => !before || keys.some((key) => !same(before[key], view[key]));
    const newOptions = !before || !same(optionsOf(before), optionsOf(view));
    const data = asked();
    lastTabOfPage[tab.page] = tab.name;
    if (tab.isCard && (changed("dataset", "tab", "endpoint", "filters", "show") || newOptions)) {
      window.cohortLensCard.ask(data, changed("dataset", "tab") ? "page" : "result");
    } else if (!tab.isCard) {
      window.cohortLensCard.stopAsking();
    }
    if (changed("dataset", "filters")) setProps("scope", { data });
    if (changed("dataset", "endpoint")) setProps("source", { data: { ...data, drawn: ++placesDrawn } });
    if (changed("dataset", "tab") || !(keepControls ?? !newOptions) || (tab.isCard && changed("endpoint"))) {
      setProps("place", { data: { ...data, drawn: (lastPlace = ++placesDrawn) } });
    }
    setTimeout(() => (document.title = `${tab.page} · CohortLens`));
    document.body.classList.toggle("can-undo", earlierFilters.length > 0);
    for (const button of document.querySelectorAll("#pages button")) {
      button.setAttribute("aria-current", button.textContent === tab.page);
    }
  }

  /* A change has any of: dataset; page or tab; endpoint; filters (all of them), where (more of them) or undo;
     options (merged) or replace (all options); show; refresh (draw everything again); keepControls; say (a message). */
  function apply(change) {
    if (!change || !view) return;
    if (change.say) say(change.say, change.failed);
    let next = structuredClone(view);
    if (change.dataset && change.dataset !== view.dataset) {
      next = { ...next, dataset: change.dataset, endpoint: null, filters: [], options: {}, show: null };
      earlierFilters = [];
    }
    const tab = change.page ? lastTabOfPage[change.page] ?? site.tabs.find((t) => t.page === change.page).name : change.tab;
    if (tab && tab !== next.tab) Object.assign(next, { tab: tabNamed(tab).name, show: null });

    const filters = change.undo ? earlierFilters.pop() : change.filters;
    next.filters = [...new Set([...(filters ?? next.filters), ...(change.where ?? [])])];
    if (!change.undo && next.dataset === view.dataset && !same(next.filters, view.filters)) {
      earlierFilters.push(view.filters);
    }
    const { endpoint, ...options } = { ...(change.replace ?? optionsOf(next)), ...change.options };
    next.endpoint = change.endpoint ?? endpoint ?? next.endpoint;
    // A search's q belongs to the result that it suggested, not to another endpoint's, subgroup's or model's.
    const moved = !same([next.filters, next.endpoint], [view.filters, view.endpoint]);
    if (moved) Object.values(next.options).forEach((kept) => delete kept.picked);
    const edited = Object.keys(change.options ?? {}).some((name) => !DRAWING_OPTIONS.includes(name));
    if ((moved || edited) && !change.replace && !change.options?.picked) delete options.picked;
    next.options[tabNamed(next.tab).optionsKey] = options;
    if ("show" in change) next.show = change.show;

    const isNew = !same(next, view);
    publish(next, change);
    if (isNew) history.pushState(next, "", address(next));
  }

  function say(words, failed) {
    const toast = document.getElementById("toast");
    toast.textContent = words;
    toast.className = failed ? "shown failed" : "shown";
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (toast.className = ""), failed ? 15000 : 5000);
  }

  /* Changes are made in the order in which they were asked for, though an edit waits for the server. */
  const inTurn = (work) => (turn = turn.then(work).catch(reportError));
  const go = (change) => inTurn(() => apply(change));

  /* `place` is the view for which the changed controls were drawn. */
  const edit = (changed, place) => window.cohortLensExport.attempt(async () => {
    const before = view;
    if (place.dataset !== view.dataset || place.tab !== view.tab) return;
    const answer = await window.cohortLensExport.send("edit", { ...asked(), changed });
    const change = answer.status === 200 && (await answer.json());
    // Controls that are on their way were drawn without this change.
    if (change && view === before) apply({ ...change, keepControls: change.keepControls && place.drawn === lastPlace });
  });

  function closeMenus(except) {
    for (const menu of document.querySelectorAll("details.menu[open]")) {
      if (!menu.contains(except)) menu.open = false;
    }
  }

  // The second click of a double click would repeat the first, or land on whatever that brought up.
  document.addEventListener("click", (event) => {
    if (event.detail < 2 || !event.target.closest("button, summary")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }, true);
  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-go]");
    // A dropdown's list is drawn outside the menu that holds the dropdown.
    if (event.target.isConnected && !event.target.closest(".dash-dropdown-content")) closeMenus(button ? null : event.target);
    if (event.target.closest("#toast")) event.target.className = "";
    if (button) go(JSON.parse(button.dataset.go));
  });
  document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));
  window.addEventListener("popstate", (event) => publish(event.state ?? fromAddress()));

  window.cohortLens = { asked, edit, go, inTurn, say, view: () => view };
  window.dash_clientside = Object.assign(window.dash_clientside ?? {}, {
    view: {
      start(siteData) {
        site = siteData;
        const first = history.state?.options ? history.state : fromAddress();
        history.replaceState(first, "", address(first));
        setTimeout(() => (publish(first), window.cohortLensFigure.plotlyLoaded()));
      },
      go(change) {
        setTimeout(() => go(change));
      },
      datasetChosen(dataset) {
        if (dataset && dataset !== view.dataset) setTimeout(() => go({ dataset }));
      },
      endpointChosen(endpoint, offered) {
        if (endpoint && endpoint !== (view.endpoint ?? offered[0]?.value)) setTimeout(() => go({ endpoint }));
      },
    },
  });
})();
