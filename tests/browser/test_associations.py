def test_a_cell_and_a_gene_open_their_own_plots_and_say_that_they_were_picked(dashboard):
    dashboard.open(tab="associations", variables=["KRAS", "EGFR"], by="histology")
    dashboard.click_mark("#figure .barlayer .point")
    assert dashboard.headline.startswith("KRAS is associated with EGFR")
    assert "Picked from 2 tests (q < 0.0001)" in dashboard.headline
    assert dashboard.page.inner_text("#count").startswith("675")

    dashboard.click("Screen")
    leader = dashboard.traces[-1]["customdata"][0][0]
    dashboard.click_mark("#figure .scatterlayer .trace:last-child .point")
    assert dashboard.page.evaluate("cohortLens.view().tab") == "survival"
    assert leader in dashboard.headline
    assert "Picked from" in dashboard.headline

    dashboard.choose("And by", "Sex")
    assert "groups" in dashboard.headline
    assert "Picked from" not in dashboard.headline
