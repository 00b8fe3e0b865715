"""Fills in the dashboard's variables as Grafana's source does, and asks a real Prometheus."""

import re

from tests.deployment.files import PANELS, VARIABLES


class Viewer:
    """Someone who opens the dashboard, and chooses some of its variables. `class_` stands for `class`."""

    def __init__(self, prometheus, **choices):
        self._prometheus = prometheus
        self.values, self.options = {}, {}
        choices = {name.rstrip("_"): value for name, value in choices.items()}
        for name, variable in VARIABLES.items():
            if variable["type"] == "query":
                options = self.options[name] = self._options(variable)
                saved = variable.get("current", {}).get("value")
                chosen = choices.get(name) or (saved if saved in [*options, "$__all"] else options[0])
                assert chosen in [*options, "$__all"], (name, options)
                self.values[name] = chosen

    def panel(self, title):
        """For each of its queries, each series' labels and value."""
        return [self._prometheus.query(self._filled(target["expr"])) for target in PANELS[title]["targets"]]

    def figures(self, title, *labels):
        [found] = self.panel(title)
        return {tuple(own[label] for label in labels): value for own, value in found}

    def _options(self, variable):
        query = self._filled(variable["query"])
        if match := re.fullmatch(r"label_values\((.+), (\w+)\)", query):
            return sorted(self._prometheus.api(f"label/{match[2]}/values", **{"match[]": match[1]})) or [""]
        found = self._prometheus.query(re.fullmatch(r"query_result\((.+)\)", query)[1])
        texts = ["{" + ",".join(f'{key}="{text}"' for key, text in own.items()) + f"}} {n} 0" for own, n in found]
        return [re.search(variable["regex"].strip("/"), text)[1] for text in texts]

    def _filled(self, query):
        def as_regex(match):
            value = self.values[match[1]]
            if value == "$__all":
                return VARIABLES[match[1]]["allValue"]
            return re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", value)

        query = query.replace("$__rate_interval", "1m").replace("$__range", "1h")
        query = re.sub(r"\$\{(\w+):raw\}", lambda match: self.values[match[1]], query)
        assert "$" not in re.sub(r'\$\{\w+:regex\}|"\$1"', "", query)
        return re.sub(r"\$\{(\w+):regex\}", as_regex, query)
