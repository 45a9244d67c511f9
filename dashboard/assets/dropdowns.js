/* Dash puts a hidden, unnamed input in the tab order ahead of each dropdown, to pass the focus on to it.
   Screen readers must not meet that, so the dropdown takes the focus itself. */
new MutationObserver(() => {
  for (const relay of document.querySelectorAll(".dash-dropdown-focus-target:not([hidden])")) {
    relay.hidden = true;
    relay.nextElementSibling.tabIndex = 0;
  }
}).observe(document.documentElement, { childList: true, subtree: true });
