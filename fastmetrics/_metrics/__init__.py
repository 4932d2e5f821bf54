"""The public metrics, one file for each family: check the options, ask for a summary, finish."""
