"""Random steps over the page's real controls. A step asserts that its control took what it was given."""

import random

from playwright.sync_api import expect

# What a user can read, by region. Charts below the window are drawn only when they are scrolled to.
_SCREEN = """() => {
    const all = (selector, root = document) => [...root.querySelectorAll(selector)];
    const words = (selector) => all(selector).map((part) => part.textContent);
    const drawn = (box) => all("text:not(.hoverlayer *)", box).map((text) => text.textContent);
    const inWindow = all("#figure, .tile").filter((box) => box.getBoundingClientRect().top < innerHeight);
    return {
        rail: words("#dataset, #endpoint, #count, #chips .chip"),
        tabs: words("[aria-current=true]:not(#card[hidden] *, #slides *)"),
        panel: words("#panel:not(:has(#slides))"),
        ...(!document.getElementById("card").hidden && {
            controls: all(".control-bar .field").map((field) => [
                field.closest("[id]").id,
                field.textContent,
                ...all("input:not([hidden])", field).map((box) => [box.value, box.checked]),
            ]),
            result: words("#status, #headline, #views, #result-body table, #result-notes"),
            grid: words(".ag-header-cell-text, .ag-row:is([row-index='0'], [row-index='1']) .ag-cell").sort(),
            figures: inWindow.map((box) => drawn(box).sort()),
            marks: inWindow.map((box) => all(".point, .js-line, .shapelayer path", box).length),
        }),
    };
}"""
# The request behind the result on show, and each control's option and value.
_ASKED = """() => {
    const props = (id) => dash_component_api.getLayout(id).props;
    const ids = [...document.querySelectorAll(`#card:not([hidden]) [id^='{"group":"option"'][id$='}']`)];
    return [props("request").data, ids.map(({ id }) => [JSON.parse(id).name, props(JSON.parse(id)).value])];
}"""
_LISTS = ".controls .dash-dropdown"
_ROWS = ".dash-dropdown-option:has(input:enabled)"


def screen(dashboard):
    dashboard.page.evaluate("document.querySelector('main').scrollTo(0, 0)")
    return dashboard.settle().page.evaluate(_SCREEN)


def request_and_controls(dashboard):
    return dashboard.page.evaluate(_ASKED)


class Walker:
    def __init__(self, dashboard, seed):
        self.dashboard, self.page, self.random = dashboard, dashboard.page, random.Random(seed)
        self.start = self._history_length()

    def step(self):
        """Returns what was done, in words."""
        page = self.page
        if page.locator("#more:not([open]) > summary:visible").count():
            self.dashboard.click("More options")
        stuck = page.locator("#status .message:visible").count()
        moves = [
            (5, self.pick, "#main-controls .dash-dropdown"),
            (3, self.pick, "#more-controls .dash-dropdown"),
            (1, self.pick, "#endpoint:not(:has(.dash-dropdown-placeholder))"),
            (1, self.empty, f"{_LISTS}:has(.dash-dropdown-clear)"),
            (2, self.type, ".controls .dash-input-element"),
            (1, self.switch, ".controls .switch input"),
            (
                3,
                self.press,
                "#views > [aria-current=false], #card-extra [data-go], #panel .data-page [data-go]",
            ),
            (1, self.press, "#tabs [aria-current=false]"),
            (2, self.press, "#chips button, #status [data-go]"),
            (1, self.open_from_menu, "#views summary"),
            (2, self.click_mark, "#result .point"),
            (1, self.add_filter, "#filter-picker .dash-dropdown"),
            ((8 if stuck else 0.5) * (self._history_length() > self.start), self.back, "main"),
        ]
        found = [(weight, move, page.locator(where).filter(visible=True)) for weight, move, where in moves]
        found = [entry for entry in found if entry[2].count()]
        [(_, move, targets)] = self.random.choices(found, [weight for weight, *_ in found])
        done = move(self._any(targets))
        self.dashboard.settle()
        return f"{move.__name__} {done}"

    def pick(self, button):
        page, items = self.page, button.locator(".dash-dropdown-value-item")
        wanted, name = items.all_text_contents(), button.get_attribute("id")
        self._activate(button, "Enter")
        page.locator(".dash-dropdown-content").wait_for()
        self.dashboard.settle()
        several, search = (
            page.locator(".dash-dropdown-actions").count(),
            page.locator(".dash-dropdown-search"),
        )
        page.locator(".dash-dropdown-content").hover()
        page.mouse.wheel(0, self.random.choice([0, 0, 300, 3000]))
        self.dashboard.settle()
        labels = page.locator(_ROWS).all_text_contents()
        labels = [label for label in labels if labels.count(label) == 1 and (several or label not in wanted)]
        picks = self.random.sample(labels, min(len(labels), self.random.randint(1, 3) if several else 1))
        for label in picks:
            row = page.locator(_ROWS).get_by_text(label, exact=True).first
            if search.count():
                search.fill(label)
            if search.count() and self.random.random() < 0.5:
                search.press("Enter")
            else:
                self.dashboard.settle()
                row.click()
            wanted = [label] if not several else sorted({*wanted} ^ {label})
            if several:
                expect(items).to_have_count(len(wanted))
        if several or not picks:
            page.keyboard.press("Escape")
        self.dashboard.settle()
        # A list that is emptied may show its default, and a variable that is crossed twice shows once.
        if wanted and '"name":"by"' not in name and name != "endpoint":
            shown = page.locator(f"[id^='{name.partition('"place"')[0]}'] .dash-dropdown-value-item")
            assert sorted(shown.all_text_contents()) == sorted(wanted), name
        return f"{name} {picks}"

    def empty(self, button):
        name = button.get_attribute("id")
        button.locator(".dash-dropdown-clear").click() if self.random.random() < 0.5 else button.press(
            "Delete"
        )
        return name

    def type(self, box):
        name, text = box.get_attribute("id"), self.random.choice(["", "3", "4", "5", "12", "0.2", "tertiles"])
        box.fill(text)
        box.press(self.random.choice(["Enter", "Tab"]))
        return f"{name} {text!r}"

    def switch(self, box):
        self._activate(box, "Space")
        return ""

    def press(self, button):
        name = button.text_content()
        self._activate(button, "Enter")
        return name

    def open_from_menu(self, summary):
        self._activate(summary, "Enter")
        return self.press(self._any(self.page.locator("#views [open] button")))

    def click_mark(self, mark):
        mark.evaluate("mark => mark.scrollIntoView({ block: 'center' })")
        box = self.dashboard.settle() and mark.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.move(x - 1, y)
        self.dashboard.settle().page.mouse.click(x, y)
        return f"at {x:.0f}, {y:.0f}"

    def add_filter(self, button):
        done, page = self.pick(button), self.page
        if (bounds := page.locator("#filter-editor .dash-input-element")).count():
            low, high = (float(box.get_attribute("placeholder")) for box in bounds.all())
            self._any(bounds).fill(f"{(low + high) / 2:g}")
        elif (levels := page.locator("#filter-levels input")).count():
            self._activate(self._any(levels), "Space")
        self.press(page.locator("#apply-filter"))
        return done

    def back(self, _):
        self.page.go_back()
        return ""

    def _history_length(self):
        return self.page.evaluate("navigation.currentEntry.index")

    def _any(self, targets):
        return targets.nth(self.random.randrange(targets.count()))

    def _activate(self, target, key):
        target.click() if self.random.random() < 0.5 else target.press(key)
