"""The parts of the Data page. assets/data.js sends what is chosen in them to callbacks/data_page.py."""
