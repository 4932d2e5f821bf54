"""The public metrics, one file for each family. `spec` says what a metric is."""
