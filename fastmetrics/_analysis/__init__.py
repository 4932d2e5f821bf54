"""From a number to a decision: intervals, groups, thresholds and calibration."""
