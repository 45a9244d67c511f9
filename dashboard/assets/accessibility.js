/* Mends what Dash's own controls tell a screen reader. */
new MutationObserver(() => {
  // A hidden, unnamed input stands in the tab order ahead of each dropdown, to pass the focus on to it.
  for (const relay of document.querySelectorAll(".dash-dropdown-focus-target:not([hidden])")) {
    relay.hidden = true;
    const button = relay.nextElementSibling;
    button.tabIndex = 0;
    // Dash leaves its label out of its name.
    const [label] = button.labels;
    if (label) label.id ||= `${button.id}-label`;
    button.setAttribute("aria-labelledby", `${label?.id ?? ""} ${button.id}-value ${button.id}-value-count`);
  }
  // Tick boxes and radio buttons are marked as a list's options too, which hides the controls themselves.
  for (const marked of document.querySelectorAll(".dash-options-list[role], .dash-options-list [aria-selected]")) {
    marked.removeAttribute("role");
    marked.removeAttribute("aria-selected");
  }
  document.querySelector(".dash-dropdown-content:not([aria-label])")?.setAttribute("aria-label", "Choices");
}).observe(document.documentElement, { childList: true, subtree: true, attributeFilter: ["aria-selected"] });
