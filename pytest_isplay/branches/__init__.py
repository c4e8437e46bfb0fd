"""Counterfactual replay: interventions, diffs, metrics and analysis."""
