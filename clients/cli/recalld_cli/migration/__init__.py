"""Reading the settings of pi-memoria, epimetheus and DS4 as recalld's."""
