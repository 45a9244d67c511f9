/* Mends what Dash's own controls tell a screen reader. */
new MutationObserver(() => {
  // A hidden, unnamed input stands in the tab order ahead of each dropdown, to pass the focus on to it.
  for (const relay of document.querySelectorAll(".dash-dropdown-focus-target:not([hidden])")) {
    relay.hidden = true;
    relay.nextElementSibling.tabIndex = 0;
  }
  // Tick boxes and radio buttons are marked as a list's options too, which hides the controls themselves.
  for (const marked of document.querySelectorAll(".dash-options-list[role], .dash-options-list [aria-selected]")) {
    marked.removeAttribute("role");
    marked.removeAttribute("aria-selected");
  }
  document.querySelector(".dash-dropdown-content:not([aria-label])")?.setAttribute("aria-label", "Choices");
}).observe(document.documentElement, { childList: true, subtree: true, attributeFilter: ["aria-selected"] });
