"""From a number to a decision: intervals, groups, thresholds, calibration and plots."""
