"""This page's own figures."""
