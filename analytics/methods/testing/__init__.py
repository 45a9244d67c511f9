"""Tests of association, multiple testing and meta-analysis."""
