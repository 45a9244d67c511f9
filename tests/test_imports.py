"""import-linter keeps the folders in order. This keeps the files within one from forming a circle."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("cohortlens", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("cohortlens.analytics.core.result") < order.index("cohortlens.analytics.export.files")
