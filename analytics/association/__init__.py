"""What goes with what: choosing variables, and the test that fits each pair of them."""
