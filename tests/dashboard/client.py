"""Asks the server what the browser would ask, over a requests session or Flask's test client."""

import json


class PageClient:
    def __init__(self, http, base="/", headers=None):
        self.http, self.base, self.headers = http, base, headers or {}
        self.callbacks = json.loads(self.http.get(f"{base}_dash-dependencies", headers=self.headers).text)

    def call(self, trigger, values):
        """Fire the server's callback whose first input is `trigger`. `values` are by "id.property"."""
        callback = next(
            c
            for c in self.callbacks
            if not c["clientside_function"] and "{id}.{property}".format(**c["inputs"][0]) == trigger
        )

        def given(kind):
            return [item | {"value": values.get("{id}.{property}".format(**item))} for item in callback[kind]]

        names = [] if callback["no_output"] else callback["output"].strip(".").split("...")
        outputs = [dict(zip(("id", "property"), name.rsplit(".", 1), strict=True)) for name in names]
        body = {
            "output": callback["output"],
            "outputs": outputs[0] if outputs and not callback["output"].startswith("..") else outputs,
            "inputs": given("inputs"),
            "state": given("state"),
            "changedPropIds": [trigger],
        }
        answer = self.http.post(f"{self.base}_dash-update-component", json=body, headers=self.headers)
        assert answer.status_code in (200, 204), answer.text
        drawn = json.loads(answer.text) if answer.status_code == 200 else {}
        return drawn.get("response", {}) | drawn.get("sideUpdate", {})

    def page(self, dataset, tab, **view):
        return self.call("place.data", {"place.data": {"dataset": dataset, "tab": tab, **view}})

    def card(self, dataset, tab, wait=True, **view):
        """The card as it is drawn once its job has finished."""
        while True:
            asked = {"dataset": dataset, "tab": tab, **view}
            answer = json.loads(self.http.post(f"{self.base}result", json=asked, headers=self.headers).text)
            if not (wait and answer["more"]):
                return answer.pop("parts") | answer


def words(drawn):
    """All the text in a drawn component."""
    if isinstance(drawn, dict):
        return words(drawn.get("props", drawn).get("children"))
    return " ".join(filter(None, map(words, drawn))) if isinstance(drawn, list) else str(drawn or "")
